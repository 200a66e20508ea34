use serde_json::{Value, json};

use crate::lab::{Lab, column};

fn dataset(name: &str, key: &str, paths: [&str; 2], mut params: Value) -> Value {
    let input = |path: &str| match path.ends_with(".csv") {
        true => json!({"path": path, "file_format": "csv", "spark_options": {"header": true}}),
        false => json!({"path": path}),
    };
    (params["dataset_name"], params["primary_keys"]) = (json!(name), json!([key]));
    json!({"params": params, "source_config": input(paths[0]), "target_config": input(paths[1])})
}

fn command(lab: &Lab, datasets: &[Value]) -> String {
    let job = json!({"job_name": "j", "dataset_configs": datasets, "output_config": {"output_dir": "out", "no_of_partitions": 1}});
    format!("run {} --json", lab.file("job#.json", job.to_string()))
}

#[test]
fn a_dataset_that_cannot_be_read_does_not_stop_the_others() {
    let lab = Lab::new();
    let (numbered, named) = (lab.values(column("Int8", "1")), lab.csv("id,code,v\nk,c,1\n"));
    let datasets = [
        dataset("one", "id", [&numbered, &lab.texts(["2"])], json!({})),
        dataset("lost", "id", ["absent.parquet", &numbered], json!({})),
        dataset("two", "id", [&named, &named], json!({})),
        dataset("three", "code", [&named, &named], json!({})),
    ];
    let done = lab.run(&command(&lab, &datasets));
    assert!(done.status == 2 && done.json()["test_status"] == "ERROR");
    assert!(done.json()["datasets"][1]["error"].as_str().unwrap().contains("absent.parquet"));
    assert_eq!(lab.table("out/j/overall_test_report")[1], "lost|~|~|~|~|ERROR");
    let rows =
        ["one|1|~|0|PRESENT_IN_BOTH|false", "three|~|c|0|PRESENT_IN_BOTH|true", "two|k|~|0|PRESENT_IN_BOTH|true"];
    assert_eq!(lab.table("out/j/row_lvl_test_report")[1..], rows);
    assert_eq!(lab.files("out/j/row_lvl_test_report").len(), 2);

    let before = lab.files("out");
    lab.refused(&command(&lab, &datasets[1..2]), &["earlier reports were left"]);
    assert!(lab.files("out") == before);
}

#[test]
fn every_rule_is_a_field() {
    let lab = Lab::new();
    for (target, params) in [
        ("id,n,t\n1,1.1,10:00\n", json!({"test_params": {"difference_tolerance": 0.1}})),
        ("id,n,t\n1,1.1,10:00\n", json!({"test_params": {"difference_margin": 0.1}})),
        ("id,n,t\n1,1.1,10:00\n", json!({"tolerance": {"n": 0.1}})),
        ("id,n,t\n1,1.1,10:00\n", json!({"rel_tolerance": 0.1})),
        ("id,n,t\n1,1.1,10:00\n", json!({"drop_cols": ["n"], "select_cols": ["*"]})),
        ("id,n,t\n1,1.1,10:00\n", json!({"select_cols": ["t"]})),
        ("id,n,t\n1,1,10:01\n", json!({"time_tolerance": "60s"})),
        ("id,m,t\n1,1,10:00\n", json!({"rename": {"n": "m"}})),
        ("id,n,t\n1,01,10:00\n", json!({"types": {"n": "number"}})),
        ("id,n,t\n1 ,1,10:00\n", json!({"trim": true, "ignore_case": ["t"], "empty_is_null": true, "mask": ["n"]})),
    ] {
        let (source, target) = (lab.csv("id,n,t\n1,1,10:00\n"), lab.csv(target));
        let none = json!({"test_params": {"difference_tolerance": 0.0}});
        for (params, status) in [(none, 1), (params, 0)] {
            assert_eq!(
                lab.run(&command(&lab, &[dataset("t", "id", [&source, &target], params.clone())])).status,
                status,
                "{params}"
            );
        }
    }
}

#[test]
fn csv_has_sparks_defaults_and_the_unknown_is_refused() {
    let lab = Lab::new();
    let input = |text: &str| json!({"path": lab.csv(text), "file_format": "csv", "spark_options": {"maxColumns": 9}});
    let params = json!({"dataset_name": "t", "primary_keys": ["_c0"], "_owner": "x", "comment": "why"});
    let config =
        json!({"params": params, "source_config": input("1,\"a\\\"b\"\n"), "target_config": input("1,\"a\"\"b\"\n")});
    assert_eq!(lab.run(&command(&lab, std::slice::from_ref(&config))).dataset().tally(), [1, 0, 0, 0]);
    for (known, unknown) in [("_owner", "owner"), ("maxColumns", "time_zone")] {
        let changed = serde_json::from_str(&config.to_string().replace(known, unknown)).unwrap();
        lab.refused(&command(&lab, &[changed]), &[unknown]);
    }
}

#[test]
fn a_malformed_job_is_refused() {
    let lab = Lab::new();
    let one = |params: Value| dataset("t", "id", ["a.csv", "a.csv"], params);
    lab.refused(&command(&lab, &[]), &["dataset_configs"]);
    lab.refused(&command(&lab, &[one(json!({})), one(json!({}))]), &["'t'"]);
    lab.refused(&command(&lab, &[one(json!({"drop_col": ["v"]}))]), &["did you mean drop_cols"]);
    lab.refused(&command(&lab, &[one(json!({"trim": 3}))]), &["params.trim"]);
    for twice in [r#""trim": true, "trim": false"#, r#""rename": {"a": "b", "a": "c"}"#] {
        let job =
            lab.read(command(&lab, &[one(json!({"x": 0}))]).split(' ').nth(1).unwrap()).replace(r#""x":0"#, twice);
        lab.refused(&format!("run {}", lab.file("job#.json", job)), &["dataset_configs[0].params", "line 1"]);
    }
    let keyless = json!({"job_name": "j", "dataset_configs": [{"params": {"dataset_name": "t"}}]}).to_string();
    for (text, words) in
        [("{", "line 1"), (r#"{"job_name": "a", "job_name": "b"}"#, "duplicate field"), (&keyless, "primary_keys")]
    {
        lab.refused(&format!("run {}", lab.file("job#.json", text)), &[words]);
    }
}
