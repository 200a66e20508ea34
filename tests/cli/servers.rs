//! Random tables through real PostgreSQL and MariaDB servers, which the tests start on 127.0.0.1.
#![cfg(unix)]

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{BinaryArray, Int64Array, StringArray};
use fastrand::Rng;

use crate::lab::Lab;

/// Enough for several pieces of the largest size.
const ROWS: usize = 12_000;
const PASSWORD: &str = "only-for-this-test";
const NOBODY: u32 = 65534;
const FRAGMENTS: [&str; 27] = [
    "\\",
    "\\\\",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "\"",
    "'",
    ",",
    "|",
    "||",
    "^",
    " ",
    "\\N",
    "\\.",
    "\n\\.\n",
    "N",
    "0",
    "\\x41",
    "\\101",
    "\x08\x0b\x0c",
    "\x1a",
    "é",
    "😀",
    "\u{feff}",
    "NULL",
    "a longer stretch of plain text",
];

#[derive(Clone)]
struct Row {
    first: Option<String>,
    bytes: Option<Vec<u8>>,
    last: Option<String>,
}

fn random_rows(fragments: &[&str], seed: u64) -> Vec<Row> {
    let mut random = Rng::with_seed(seed);
    let text = |random: &mut Rng| {
        let most = [2, 4, 60][random.usize(..3)];
        (random.u8(..10) > 0)
            .then(|| (0..random.usize(..most)).map(|_| fragments[random.usize(..fragments.len())]).collect())
    };
    let mut row = || {
        let mut bytes = text(&mut random).map(String::into_bytes);
        bytes.iter_mut().flatten().for_each(|byte| *byte = if random.u8(..8) == 0 { random.u8(..) } else { *byte });
        Row { first: text(&mut random), bytes, last: text(&mut random) }
    };
    (0..ROWS).map(|_| row()).collect()
}

/// `literal` writes a cell from its hex digits, given whether it is text.
fn inserts(rows: &[Row], literal: fn(&str, bool) -> String) -> String {
    let cell = |bytes: Option<&[u8]>, is_text| {
        let digits = bytes.map(|bytes| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        digits.map_or("NULL".into(), |digits| literal(&digits, is_text))
    };
    let text = |text: &Option<String>| cell(text.as_deref().map(str::as_bytes), true);
    let tuple = |(id, row): (usize, &Row)| {
        format!("({id},{},{},{})", text(&row.first), cell(row.bytes.as_deref(), false), text(&row.last))
    };
    let tuples: Vec<_> = rows.iter().enumerate().map(tuple).collect();
    tuples.chunks(500).map(|tuples| format!("INSERT INTO t VALUES {};\n", tuples.join(","))).collect()
}

/// The rows as Parquet, whole and with damage to three cells of each column.
struct Truth {
    lab: Lab,
    whole: String,
    damaged: String,
}

impl Truth {
    fn new(rows: &[Row]) -> Self {
        let (lab, mut damaged) = (Lab::new(), rows.to_vec());
        let damage = |cell: Option<Vec<u8>>, kind: usize| match cell {
            None => Some(Vec::new()),
            Some(bytes) if kind == 0 || bytes.is_empty() => None,
            Some(bytes) => Some([&bytes[..], [b"\r", b"\\"][kind % 2]].concat()),
        };
        let damage_text = |cell: &mut Option<String>, kind| {
            *cell = damage(cell.take().map(String::into_bytes), kind).map(|bytes| String::from_utf8(bytes).unwrap());
        };
        for (kind, row) in [0, ROWS / 2, ROWS - 3].into_iter().enumerate() {
            damage_text(&mut damaged[row].first, kind);
            damaged[row + 1].bytes = damage(damaged[row + 1].bytes.take(), kind);
            damage_text(&mut damaged[row + 2].last, kind);
        }
        let [whole, damaged] = [rows, &damaged].map(|rows| {
            lab.parquet(&[
                ("id", Arc::new(Int64Array::from_iter_values(0..ROWS as i64))),
                ("a", Arc::new(rows.iter().map(|row| row.first.as_deref()).collect::<StringArray>())),
                ("b", Arc::new(rows.iter().map(|row| row.bytes.as_deref()).collect::<BinaryArray>())),
                ("c", Arc::new(rows.iter().map(|row| row.last.as_deref()).collect::<StringArray>())),
            ])
        });
        Self { lab, whole, damaged }
    }

    #[track_caller]
    fn check(&self, dump: &[u8], flags: &str) {
        assert!(dump.len() > 1 << 20);
        let (lab, dump) = (&self.lab, self.lab.file("dump#", dump));
        for run in ["-k id --threads 1", "-k id --threads 3 --memory 64MB", "--drop b --threads 2"] {
            assert_eq!(lab.same(&self.whole, &dump, &format!("{flags} {run}")).tally()[0], ROWS as u64);
        }
        let found = lab.compare(&self.damaged, &dump, &format!("{flags} -k id --threads 2 --memory 80MB"));
        assert_eq!((found.tally()[1], &*found.unmatched()), (9, "a=3 b=3 c=3"), "{flags}");
    }
}

/// A server in a folder of its own. It is stopped when this is dropped.
struct Server {
    folder: tempfile::TempDir,
    is_root: bool,
    port: u16,
    process: Option<Child>,
}

impl Server {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Neither server runs as root.
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { folder, is_root, port, process: None }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// With none of the user's settings, which could name another server.
    fn command(&self, line: &str) -> Command {
        let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten();
        let postgres = versions.map(|entry| entry.unwrap().path().join("bin")).max().unwrap_or("/usr/bin".into());
        let path = format!("{}:/usr/sbin:{}", postgres.display(), std::env::var("PATH").unwrap());
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.folder).env_clear();
        command.envs([("PATH", &*path), ("PGPASSWORD", PASSWORD), ("MYSQL_PWD", PASSWORD)]);
        command.env("HOME", self.folder.path()).env("TMPDIR", self.folder.path());
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    #[track_caller]
    fn run(&self, line: &str, input: &str) -> Vec<u8> {
        let mut stdin = tempfile::NamedTempFile::new().unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        let output = self.command(line).stdin(stdin.reopen().unwrap()).output().expect(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// Waits until the log says `ready`, so that no client meets another program on the port.
    fn start(&mut self, line: &str, ready: &str) {
        let (log, mut command) = (self.path("log"), self.command(line));
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log).unwrap()).spawn();
        let process = self.process.insert(child.expect(line));
        while !fs::read_to_string(&log).unwrap().contains(ready) {
            assert!(process.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process
            && process.try_wait().unwrap().is_none()
        {
            Command::new("sh").args(["-c", &format!("kill -TERM {}", process.id())]).status().unwrap();
            process.wait().unwrap();
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn whatever_postgres_exports_equals_its_table() {
    let (mut server, rows) = (Server::new(), random_rows(&FRAGMENTS, 1));
    let (port, truth) = (server.port, Truth::new(&rows));
    fs::write(server.path("password"), PASSWORD).unwrap();
    server.run("initdb -D data -U tester --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync", "");
    server.start(&format!("postgres -D data -h 127.0.0.1 -p {port} -k '' -F"), "ready to accept connections");
    let login = format!("-h 127.0.0.1 -p {port} -U tester -d postgres");
    let sql = |sql: &str| server.run(&format!("psql -Xq -v ON_ERROR_STOP=1 {login}"), sql);
    sql("CREATE TABLE t (id bigint, a text, b bytea, c text)");
    sql(&inserts(
        &rows,
        |hex, is_text| if is_text { format!("convert_from('\\x{hex}', 'UTF8')") } else { format!("'\\x{hex}'") },
    ));

    let (csv, text) = ("--option dialect=postgres-csv", "--option dialect=postgres-text");
    for (options, flags) in [
        ("FORMAT csv, HEADER", csv.into()),
        ("FORMAT csv, HEADER, FORCE_QUOTE *", csv.into()),
        (
            "FORMAT csv, NULL 'NULL', DELIMITER '|'",
            format!("{csv} --option nullValue=NULL --option sep=| --option columns=id,a,b,c"),
        ),
        (r"FORMAT csv, HEADER, ESCAPE '\'", format!(r"{csv} --option 'escape=\'")),
        ("FORMAT text", format!("{text} --by-position")),
        ("FORMAT text, DELIMITER ','", format!("{text} --by-position --option sep=,")),
    ] {
        truth.check(&sql(&format!("COPY t TO STDOUT ({options})")), &flags);
    }
    server.run(&format!("pg_dump {login} --format directory --file dump"), "");
    let mut files = server.path("dump").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut data =
        flate2::read::GzDecoder::new(File::open(files.find(|path| !path.ends_with("toc.dat")).unwrap()).unwrap());
    let mut dump = Vec::new();
    std::io::copy(&mut data, &mut dump).unwrap();
    truth.check(&dump, &format!("{text} --by-position"));
}

#[test]
#[ignore = "needs MariaDB"]
fn whatever_mariadb_exports_equals_its_table() {
    // In batch output, the text NULL cannot be told from NULL.
    let (mut server, rows) =
        (Server::new(), random_rows(&FRAGMENTS.map(|text| if text == "NULL" { "\0" } else { text }), 2));
    let (folder, port, truth) = (server.folder.path().display().to_string(), server.port, Truth::new(&rows));
    let setup = format!(
        "CREATE USER tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO tester@'127.0.0.1';\nCREATE DATABASE d;\n"
    );
    fs::write(server.path("setup.sql"), setup).unwrap();
    let settings = format!("--no-defaults --datadir={folder}/data --skip-name-resolve --innodb-log-file-size=8M");
    server.run(&format!("mariadb-install-db {settings} --skip-test-db"), "");
    let places = format!("--socket={folder}/socket --secure-file-priv={folder} --init-file={folder}/setup.sql");
    server.start(
        &format!("mariadbd {settings} {places} --bind-address=127.0.0.1 --port={port}"),
        "ready for connections",
    );
    let login = format!("--no-defaults -h 127.0.0.1 -P {port} -u tester");
    let sql = |sql: &str| server.run(&format!("mariadb {login} --default-character-set=utf8mb4 --batch d"), sql);
    sql("CREATE TABLE t (id bigint, a text, b blob, c text) CHARACTER SET utf8mb4");
    sql(&inserts(&rows, |hex, _| format!("x'{hex}'")));

    truth.check(&sql("SELECT * FROM t"), "--option dialect=mysql-batch");
    let outfile = "--option dialect=mysql-outfile --by-position";
    let exports = [
        ("", ""),
        ("FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"'", "--option sep=, --option 'quote=\"'"),
        ("FIELDS TERMINATED BY '||'", "--option sep=||"),
        ("FIELDS ENCLOSED BY '''' ESCAPED BY '^'", "--option \"quote='\" --option escape=^"),
        (r"LINES TERMINATED BY '\r\n'", r"--option 'lineSep=\r\n'"),
        (r#"FIELDS ENCLOSED BY '"' LINES TERMINATED BY '\r\n'"#, r#"--option 'quote="' --option 'lineSep=\r\n'"#),
    ];
    for (index, (clauses, flags)) in exports.into_iter().enumerate() {
        sql(&format!("SELECT * FROM t INTO OUTFILE '{folder}/{index}.txt' {clauses}"));
        truth.check(&fs::read(server.path(&format!("{index}.txt"))).unwrap(), &format!("{outfile} {flags}"));
    }
    server.run(&format!("mariadb-dump {login} --tab={folder} d t"), "");
    truth.check(&fs::read(server.path("t.txt")).unwrap(), outfile);
}
