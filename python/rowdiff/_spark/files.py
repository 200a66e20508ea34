"""What Spark's readers pass over without a word: hidden files, subfolders, and whatever an option leaves out."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame

from rowdiff import _native
from rowdiff._errors import InputError
from rowdiff._sources import left_out
from rowdiff._spark.session import file_system, hadoop_path

CHOOSING_FILES = ("pathglobfilter", "modifiedafter", "modifiedbefore", "recursivefilelookup")
# Each option that is on unless it is false or absent, with the exception that it makes.
SILENT = {
    "ignorecorruptfiles": ("left_out", "unreadable files"),
    "ignoremissingfiles": ("left_out", "missing files"),
    "comment": ("skipped_lines", "comments"),
    "ignoreleadingwhitespace": ("forgiven", "white space"),
    "ignoretrailingwhitespace": ("forgiven", "white space"),
}
SESSION_SETTINGS = ("ignoreCorruptFiles", "ignoreMissingFiles")


def exceptions(frame: DataFrame, path: str, file_format: str, options: Mapping[str, str]) -> list[str]:
    """Raises `InputError` if a file that could be data is not read, and no option says why."""
    spark = frame.sparkSession
    in_force = {**{name.lower(): spark.conf.get(f"spark.sql.files.{name}") for name in SESSION_SETTINGS}, **options}
    found = [
        _uncounted(kind, subject, f"by Spark's {name}")
        for name, (kind, subject) in SILENT.items()
        if str(in_force.get(name) or "false").lower() != "false"
    ]
    if file_format == "csv":
        # Its parser turns each into a line feed, and in a file of one column takes a NULL for a blank line.
        hidden = [("ambiguous", "line ends in quotes"), *[("skipped_lines", "blank lines")] * (len(frame.columns) == 1)]
        found += (_uncounted(kind, subject, "by Spark's parser of CSV") for kind, subject in hidden)
    read = {hadoop_path(spark, unquote(file)).toUri().getPath(): file for file in frame.inputFiles()}
    files = dict(_files(spark, path))
    partitions = {part.partition("=")[0].lower() for below in files.values() for part in below[:-1] if "=" in part}
    if partitions and options.get("recursivefilelookup", "").lower() == "true":
        raise InputError("under recursiveFileLookup, Spark drops the columns of k=v folders; run without a session")
    unread = [file for file in files if file not in read and _native.could_be_data(file.rpartition("/")[2])]
    is_asked = any(name in options for name in CHOOSING_FILES) or any(
        "_spark_metadata" in own for own in files.values()
    )
    unread = [file for file in unread if "_spark_metadata" not in files[file]]
    for file in unread:
        if not is_asked and "_temporary" not in files[file]:
            raise InputError(
                f"Spark would not read {file}; rename it, or set the option pathGlobFilter to leave it out"
            )
    found.append(left_out(len(unread), "file", "not read by Spark"))
    if partitions and read and file_format != "text":
        own = spark.read.options(**options).format(file_format).load(unquote(next(iter(read.values())))).columns
        twice = partitions & {name.lower() for name in own} if "basepath" not in options else ()
        found.append(left_out(len(twice), "column", "in the files, since Spark reads their k=v folders instead"))
    return found


def _uncounted(kind: str, subject: str, detail: str) -> str:
    return json.dumps({"kind": kind, "count": None, "subject": subject, "detail": detail})


def _files(spark: Any, path: str) -> Iterator[tuple[str, list[str]]]:
    """Each file with something in it, and the parts of its path below what `path` names."""
    pattern = hadoop_path(spark, path)
    system = file_system(spark, pattern)
    for root in system.globStatus(pattern) or ():
        start, files = len(root.getPath().toUri().getPath()), system.listFiles(root.getPath(), True)
        while files.hasNext():
            if (file := files.next()).getLen() > 0:
                name = file.getPath().toUri().getPath()
                yield name, name[start:].split("/")
