//! How a load reaches the table: order, batches, rejects and limits.

use std::time::{Duration, Instant};

use crate::runs::{assert_loaded, count_of, with_input, with_rows};
use crate::support::{Action, Proxy, Scene, server};

#[test]
fn the_later_row_for_a_key_wins_whatever_its_value() {
    let scene = Scene::new();
    scene.cql(
        "CREATE TABLE $ks.t (p int, c int, v int, l list<int>, s int static, PRIMARY KEY (p, c))",
    );
    // Falling values, since a tie would go to the greater one.
    let rows =
        (0..30_000).map(|n| format!("{},{},{v},\"[{v},1]\",{v}\n", n % 3, n % 30, v = 30_000 - n));
    scene.write(
        "in.csv",
        "p,c,v,l,s\n".to_owned() + &rows.collect::<String>(),
    );
    scene
        .apply("steps: [{id: a, load: {from: in.csv, to: $ks.t}}]")
        .exits(0);
    let mut expected: Vec<_> = (0..30)
        .map(|c| format!("{}|{c}|{v}|[{v},1]|{}", c % 3, 3 - c % 3, v = 30 - c))
        .collect();
    expected.sort();
    assert_eq!(scene.rows("SELECT p, c, v, l, s FROM $ks.t"), expected);
}

#[test]
fn a_delete_right_after_a_load_takes_all_of_it() {
    let scene = Scene::new();
    scene.cql("CREATE TABLE $ks.t (p int PRIMARY KEY, l list<int>)");
    scene.write("in.csv", "p,l\n".to_owned() + &"1,[1]\n".repeat(20_000));
    let steps = "steps: [{id: a, load: {from: in.csv, to: $ks.t}}, {id: b, cql: {statements: 'DELETE FROM $ks.t WHERE p = 1'}}]";
    scene.apply(steps).exits(0);
    assert_eq!(scene.count("t"), 0);
}

#[test]
fn a_row_that_the_server_refuses_is_the_only_reject_of_its_batch() {
    let scene = with_input(2_000);
    let refuse =
        |request: &crate::support::Request| match request.is_write() && request.binds("v777") {
            true => Action::Reply(crate::support::Failure::Invalid),
            false => Action::Pass,
        };
    let proxy = Proxy::start(server(), refuse);
    scene.through(&proxy);
    let outcome = scene
        .apply("steps: [{id: a, load: {from: in.csv, to: $ks.t}}]")
        .exits(1)
        .says("in.csv, line 779");
    assert_eq!(
        (
            count_of(&outcome, "written"),
            count_of(&outcome, "rejected")
        ),
        (1_999, 1)
    );
    assert_eq!(
        scene.read(outcome.step(0)["rejects_files"][0].as_str().unwrap()),
        "p,c,v\n17,777,v777\n"
    );
    assert_eq!(scene.count("t"), 1_999);
}

#[test]
fn max_errors_stops_at_the_reject_that_is_one_too_many_and_can_be_raised() {
    let scene = with_input(0);
    let rows = (0..1_000).map(|n| {
        if n % 10 == 9 {
            format!("x,{n},bad\n")
        } else {
            format!("1,{n},ok\n")
        }
    });
    scene.write("in.csv", "p,c,v\n".to_owned() + &rows.collect::<String>());
    let spec =
        |limits: &str| format!("steps: [{{id: a, load: {{from: in.csv, to: $ks.t, {limits}}}}}]");
    let stopped = scene.apply(&spec("max_errors: 50")).exits(2);
    assert_eq!(
        (count_of(&stopped, "read"), count_of(&stopped, "rejected")),
        (510, 51)
    );
    assert_eq!(scene.count("t"), 459);
    scene.apply(&spec("max_errors: 5%")).exits(2);

    let finished = scene.apply(&spec("allow_rejects: 10%")).exits(0);
    assert_eq!(
        (
            count_of(&finished, "written"),
            count_of(&finished, "rejected")
        ),
        (900, 100)
    );
    let kept = scene.read(finished.step(0)["rejects_files"][0].as_str().unwrap());
    assert_eq!(kept.lines().count(), 101);
    assert_eq!(scene.count("t"), 900);
}

#[test]
fn batches_keep_to_their_limits_and_draw_no_size_warning() {
    let scene = Scene::new();
    scene.cql("CREATE TABLE $ks.t (p int PRIMARY KEY, v text)");
    let rows = (0..3_000).map(|n| format!("{n},{}\n", "x".repeat(n % 300)));
    scene.write("in.csv", "p,v\n".to_owned() + &rows.collect::<String>());
    let proxy = Proxy::start(server(), |_| Action::Pass);
    scene.through(&proxy);
    scene
        .apply("steps: [{id: a, load: {from: in.csv, to: $ks.t}}]")
        .exits(0);
    let sizes = |from: usize| {
        proxy.seen()[from..]
            .iter()
            .map(|it| it.rows.len())
            .max()
            .unwrap()
    };
    // As the server counts them: a partition, a row, and a cell with its value.
    let weigh =
        |row: &Vec<Option<Vec<u8>>>| 29 + 21 + row[1].as_ref().map_or(0, |value| 16 + value.len());
    assert!(
        proxy
            .seen()
            .iter()
            .all(|it| it.rows.iter().map(weigh).sum::<usize>() <= 5_120)
    );
    assert!(sizes(0) > 10);

    let before = proxy.seen().len();
    scene
        .apply("steps: [{id: b, load: {from: in.csv, to: $ks.t, executor: {batch_rows: 4}}}]")
        .exits(0);
    assert_eq!(sizes(before), 4);
    assert_eq!(scene.count("t"), 3_000);
}

#[test]
fn max_in_flight_bounds_the_requests_under_way() {
    const DELAY: Duration = Duration::from_millis(40);
    let scene = with_input(200);
    let (times, arrivals) = std::sync::mpsc::channel();
    let proxy = Proxy::start(server(), move |request| match request.is_write() {
        true => times
            .send(Instant::now())
            .map_or(Action::Pass, |()| Action::Delay(DELAY)),
        false => Action::Pass,
    });
    scene.through(&proxy);
    scene.apply("steps: [{id: a, load: {from: in.csv, to: $ks.t, executor: {max_in_flight: 2, batch_rows: 10}}}]").exits(0);
    let arrivals: Vec<_> = arrivals.try_iter().collect();
    assert!(arrivals.len() >= 20 && arrivals.windows(3).all(|it| it[2] - it[0] >= DELAY));
    assert_loaded(&scene, 200);
}

#[test]
fn one_partition_has_few_rows_under_way() {
    const DELAY: Duration = Duration::from_millis(100);
    let scene = crate::step::with_table("k int, c int, PRIMARY KEY (k, c)");
    let (times, arrivals) = std::sync::mpsc::channel();
    let proxy = Proxy::start(server(), move |request| match request.is_write() {
        true => times
            .send((Instant::now(), request.rows.len()))
            .map_or(Action::Pass, |()| Action::Delay(DELAY)),
        false => Action::Pass,
    });
    scene.through(&proxy);
    let rows: String = (0..12_000).map(|c| format!("1,{c}\n")).collect();
    crate::step::load(
        &scene,
        &format!("k,c\n{rows}"),
        "executor: { max_in_flight: 128 }",
    )
    .exits(0);
    let arrivals: Vec<_> = arrivals.try_iter().collect();
    for (index, (first, _)) in arrivals.iter().enumerate() {
        let together = arrivals[index..]
            .iter()
            .take_while(|it| it.0 - *first < DELAY);
        assert!(together.map(|it| it.1).sum::<usize>() <= 1024);
    }
    assert_eq!(scene.count("t"), 12_000);
}

#[test]
fn reads_keep_to_page_size_splits_and_the_byte_rate() {
    let scene = with_rows(2_000);
    let proxy = Proxy::start(server(), |_| Action::Pass);
    scene.through(&proxy);
    let unload = |executor| {
        scene
            .apply(&format!(
                "steps: [{{id: a, unload: {{from: $ks.t, to: '-', executor: {executor}}}}}]"
            ))
            .exits(0)
    };
    assert_eq!(
        unload("{page_size: 30, splits: 64}").stdout.lines().count(),
        2_001
    );
    assert!(proxy.seen().iter().all(|it| it.page_size <= Some(30)));
    assert!(
        (64..=64 + 50).contains(
            &proxy
                .seen()
                .iter()
                .filter(|it| !it.has_paging_state)
                .count()
        )
    );

    // The rows have more than 40,000 bytes. A limit can only make a run longer.
    let limited = unload("{max_bytes_per_second: 20KB}");
    assert!(limited.step(0)["seconds"].as_f64().unwrap() > 1.5);
    assert_eq!(limited.stdout.lines().count(), 2_001);
}

#[test]
fn a_consistency_that_cannot_be_met_fails_the_step_and_rejects_nothing() {
    let scene = with_input(10);
    scene.cql("ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
    let spec = "steps: [{id: a, load: {from: in.csv, to: $ks.t, executor: {consistency: THREE, retries: 1}}}]";
    let outcome = scene.apply(spec).exits(3).says("needs 3 replicas");
    assert_eq!(count_of(&outcome, "rejected"), 0);
}
