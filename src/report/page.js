for (const section of document.querySelectorAll(".rows")) {
  const [search, column, cause] = section.querySelectorAll("input, select");
  const rows = [...section.querySelectorAll("tbody tr")];
  const texts = rows.map((row) => [...row.querySelectorAll("td:not([title]), del, ins")].map((part) => part.textContent).join("\n").replaceAll("␣", " ").toLowerCase());
  const update = () => {
    const fits = (cell) => cell.title && (!cause.value || cell.title === cause.value);
    rows.forEach((row, index) => {
      const isChosen = column.value ? fits(row.cells[column.value]) : !cause.value || row.cells[0].textContent === cause.value || [...row.cells].some(fits);
      row.hidden = !isChosen || !texts[index].includes(search.value.trim().toLowerCase());
    });
    section.querySelector("output").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  };
  section.addEventListener("input", update);
  section.querySelector(".filters").hidden = false;
  update();
}
