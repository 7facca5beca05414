use std::io::Write;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

use super::*;
use crate::spec::FileTarget;

fn destination(url: &str, base: &Path) -> anyhow::Result<Destination> {
    Destination::new(
        &FileTarget {
            url: url.into(),
            ..FileTarget::default()
        },
        base,
    )
}

fn started(path: &Path, overwrite: bool) -> Output {
    let mut output = Output::create(&Spot::on_disk(path.to_owned()), overwrite).unwrap();
    output.write_all(b"new").unwrap();
    output
}

#[test]
fn the_name_decides_between_file_and_folder() {
    let dir = tempfile::tempdir().unwrap();
    let base = dir.path();
    write(base, "v1.0/a.csv", "");
    write(base, "left/.rsbulk-1.tmp", "");
    assert_eq!(destination("-", base).unwrap(), Destination::Stdout);
    assert_eq!(
        destination("o/a.csv", base).unwrap(),
        Destination::File(Spot::on_disk(base.join("o/a.csv")))
    );
    for url in ["out", "a.b/", "v1.0"] {
        assert_eq!(
            destination(url, base).unwrap(),
            Destination::Folder(Spot::on_disk(base.join(url)))
        );
    }
    assert_fails(
        destination("http://u:canary@localhost/a", base),
        "must be a file",
    );
    let rolled = FileTarget {
        url: "a.csv".into(),
        max_file_rows: 5.try_into().ok(),
        ..FileTarget::default()
    };
    assert_fails(Destination::new(&rolled, base), "need a folder");

    let check = |url, overwrite| destination(url, base).unwrap().check_free(overwrite);
    for url in ["v1.0", "v1.0/a.csv"] {
        assert_fails(check(url, false), "`overwrite: true`");
        check(url, true).unwrap();
    }
    for url in ["v1.0/a.csv/", "v1.0/a.csv/b.csv"] {
        assert_fails(check(url, true), "cannot write");
    }
    for url in ["left", "new/deep", "new/a.csv"] {
        check(url, false).unwrap();
    }
    assert!(!base.join("new").exists());
}

#[test]
fn a_file_appears_whole_or_not_at_all() {
    let dir = tempfile::tempdir().unwrap();
    let (folder, path) = (dir.path().join("o"), dir.path().join("o/a.csv"));
    drop(started(&path, false));
    assert_eq!(folder.read_dir().unwrap().count(), 0);

    let late = started(&path, false);
    assert!(!path.exists());
    fs::write(&path, "old").unwrap();
    assert_fails(late.commit(), "already exists");
    assert_fails(
        Output::create(&Spot::on_disk(path.to_owned()), false).map(drop),
        "already exists",
    );
    drop(started(&path, true));
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.read_dir().unwrap().count(), 1);
}

#[test]
fn overwriting_keeps_links_and_privacy() {
    let dir = tempfile::tempdir().unwrap();
    let (file, link) = (dir.path().join("a.csv"), dir.path().join("link.csv"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    started(&link, true).commit().unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&file).unwrap(), b"new");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_pipe_is_written_in_place() {
    let dir = tempfile::tempdir().unwrap();
    let pipe = dir.path().join("pipe");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read(&pipe).unwrap());
        started(&pipe, false).commit().unwrap();
        assert_eq!(reader.join().unwrap(), b"new");
    });
    assert!(pipe.metadata().unwrap().file_type().is_fifo());
}

#[test]
fn the_file_of_a_dead_attempt_is_removed_and_that_of_a_living_one_is_not() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a.csv");
    let living = started(&path, true);
    let dead = dir.path().join(
        Spot::on_disk(dir.path().to_owned())
            .names()
            .unwrap()
            .remove(0)
            .replace(".tmp", "0.tmp"),
    );
    fs::write(&dead, "").unwrap();
    started(&path, true).commit().unwrap();
    assert!(!dead.exists());
    let other = dir.path().join(".rsbulk-progress");
    [&dead, &other]
        .iter()
        .for_each(|it| fs::write(it, "").unwrap());
    Output::sweep(&Spot::on_disk(dir.path().to_owned()));
    assert!(!dead.exists() && other.exists());
    living.commit().unwrap();
}

#[test]
fn a_folder_takes_one_unload_at_a_time() {
    let dir = tempfile::tempdir().unwrap();
    let create =
        || PartFolder::create(&Spot::on_disk(dir.path().into()), ".csv".into(), true, true);
    let _first = create().unwrap();
    assert_fails(create().map(drop), "another run");
}
