//! Which files a folder or a glob has.

use crate::lab::Lab;

/// Each file has one row, whose key is its place in `names`.
fn lab_with(names: &[&str]) -> Lab {
    let lab = Lab::new();
    for (name, key) in names.iter().zip(0..) {
        lab.file(name, format!("id\n{key}\n"));
    }
    lab
}

#[track_caller]
fn assert_reads(lab: &Lab, path: &str, flags: &str, keys: &str) {
    lab.same(&lab.csv(format!("id\n{}\n", keys.replace(' ', "\n"))), &format!("'{path}'"), &format!("-k id {flags}"));
}

fn log(lab: &Lab, batch: &str, paths: &[&str]) {
    let entries = paths.iter().map(|path| format!("\n{{\"path\":\"{path}\",\"isDir\":false,\"action\":\"add\"}}"));
    lab.file(&format!("sink/_spark_metadata/{batch}"), format!("v1{}", entries.collect::<String>()));
}

#[test]
fn globs_are_read_as_hadoop_reads_them() {
    let lab = lab_with(&["s/tmp.csv", "s/real.csv", "s/^.csv", "u/a/x.csv", "u/b/c/x.csv", "w/_x.csv"]);
    for (glob, keys) in [
        ("s/[^t]*.csv", "1 2"),
        ("./s/[!t^]*.csv", "1"),
        ("s/{tmp,real,absent}.csv", "0 1"),
        ("w/_*.csv", "5"),
        ("s/{t*,*p.csv,{tmp,real}.csv}", "0 1"),
        ("{s/tmp,u/{a,b/c}/x}.csv", "0 3 4"),
        ("{u/a,u/a/x.csv,./u/a/}", "3"),
        ("s/r**l.csv", "1"),
        ("u/**/x.csv", "3 4"),
        ("u/a/../../s/?.csv", "2"),
        (&format!("{{{0}/s/tmp,{0}/u/a/x}}.csv", lab.path("").display()), "0 3"),
    ] {
        assert_reads(&lab, glob, "", keys);
    }
    assert_reads(&lab, "s", "--target-option 'pathGlobFilter={[^t^]*,tmp}.csv'", "0 1");
    lab.refused("compare s 's/{a,b'", &["not a valid glob"]);
    lab.refused("compare s 's/{a,b}'", &["no data files"]);
}

#[test]
#[cfg(unix)]
fn a_backslash_escapes_a_wildcard() {
    let lab = lab_with(&["k=[1]/a*.csv", "k=[1]/ab.csv"]);
    assert_reads(&lab, r"k=\[1\]/a\*.csv", "", "0");
    assert_reads(&lab, r"k=\[1\]/a*.csv", "", "0 1");
}

#[test]
fn folders_that_braces_choose_are_partitions() {
    let lab = lab_with(&["t/k=a/0.csv", "t/k=b/0.csv", "t/k=c/0.csv"]);
    lab.same(&lab.csv("id,k\n0,a\n2,c\n"), "'t/k={a,c}'", "-k id");
}

#[test]
fn a_job_keeps_its_reports_out_of_what_a_glob_matches() {
    let lab = lab_with(&["a/0.csv", "b/0.csv"]);
    lab.refused("compare a '{b,c}/[^x].csv' -k id --html b/0.csv", &["one of the inputs"]);
}

#[test]
fn an_unfinished_copy_is_left_out_only_by_an_option() {
    let lab = lab_with(&["t/0.csv", "t/1.csv._COPYING_"]);
    for path in ["t", "t/*"] {
        lab.refused(&format!("compare t/0.csv {path}"), &["1.csv._COPYING_", "pathGlobFilter"]);
        lab.same("t/0.csv", path, "-k id --option pathGlobFilter=*").assert_excepted("unfinished");
    }
}

#[test]
fn a_sink_has_only_its_committed_files() {
    let lab = Lab::with_fixtures();
    lab.file("fixtures/spark-written/stream_sink/part-orphan.parquet", "PAR1 cut short");
    lab.same(&lab.csv("id\n1\n"), "fixtures/spark-written/stream_sink", "-k id").assert_excepted("_spark_metadata");

    let lab = lab_with(&["sink/k=a%2Fb c/0.csv", "sink/k=é/1.csv", "sink/k=%25/2.csv", "sink/k=é/orphan.csv"]);
    log(&lab, "8", &["file:/old/gone.csv"]);
    log(&lab, "9.compact", &["s3a://lake/day=1/k=a%252Fb%20c/0.csv"]);
    log(&lab, "10", &["file:///old/k=%C3%A9/1.csv", "/old/k=%25/2.csv"]);
    log(&lab, ".11.tmp", &["file:///old/k=é/orphan.csv"]);
    lab.same(&lab.csv("id,k\n0,a/b c\n1,é\n2,%\n"), "sink", "-k id");

    log(&lab, "12", &["file:///old/k=é/lost.csv"]);
    lab.refused("compare sink sink", &["lacks batch 11"]);
    log(&lab, "11", &[]);
    lab.refused("compare sink sink", &["lost.csv"]);
    lab.file("sink/_spark_metadata/12", "v1\n{\"path\":\"file:");
    lab.refused("compare sink sink", &["line 2"]);
}

#[test]
fn errors_hide_the_values_of_folders_under_a_mask() {
    let lab = lab_with(&["a/k=SECRET/more/0.csv", "b/k=SECRET/_delta_log/0.json"]);
    log(&lab, "0", &["file:/old/k=SECRET/0.csv"]);
    let plain = lab.csv("id,k\n1,x\n");
    for path in ["a", "a/*", "b", "sink", "c/k=SECRET", "a/k=SECRET/*.tsv", "a/k=SECRET/["] {
        let done = lab.run(&format!("compare {plain} {path} -k id --mask k"));
        done.assert_refused(&["k=…"]);
        assert!(!done.stderr.contains("SECRET"), "{done:?}");
    }
}

#[test]
fn a_file_url_is_a_path_with_or_without_escapes() {
    let lab = lab_with(&["a b/0.csv", "a%20c/1.csv", "a c/2.csv"]);
    let root = lab.path("").to_str().unwrap().replace('\\', "/").trim_matches('/').to_string();
    for (start, end, keys) in [
        ("file:///", "a b/0.csv", "0"),
        ("file:/", "a b/*.csv", "0"),
        ("file://localhost/", "a%20b", "0"),
        ("file:///", "a%20c", "1"),
    ] {
        assert_reads(&lab, &format!("{start}{root}/{end}"), "", keys);
    }
}

#[test]
fn what_a_desktop_leaves_in_a_folder_is_no_data() {
    let lab = lab_with(&["a/t.csv"]);
    let litter = |folder: &str| {
        for name in [".DS_Store", "desktop.ini", "Thumbs.db", "~$t.xlsx"] {
            lab.file(&format!("{folder}/{name}"), "id\n7\n");
        }
    };
    ["a", "store"].into_iter().for_each(litter);
    lab.file("b/t.csv", "id\n0\n");
    assert_reads(&lab, "a", "", "0");
    assert_eq!(lab.run("compare a b --tables -k id").status, 0);
    assert_eq!(lab.run("capture store a -k id --date 2026-01-01").status, 0);
    assert_eq!(lab.run(&format!("capture store {} --date 2026-01-02", lab.csv("id\n0\n1\n"))).status, 0);
    ["store/snapshot", "store/history/rec_eff_dt=2026-01-02"].into_iter().for_each(litter);
    assert_eq!(["verify store", "undo store"].map(|command| lab.run(command).status), [0, 0]);
    assert!(!lab.path("store/history/rec_eff_dt=2026-01-02").exists());
}
