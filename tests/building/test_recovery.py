"""Crashes, resuming, and other people's files."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import (
    COMMAND,
    all_bytes,
    class_folders,
    fails,
    flat,
    noise,
    ok,
    rejects,
    rows,
    run,
    save,
    shard_bytes,
    shards,
    shell,
    top_bytes,
    write,
)
from shardwright.common import storage
from shardwright.pipeline import ShardwrightError, build
from shardwright.pipeline.runners import local
from shardwright.transforms.steps.recording import one_record

SLOW = "build in -o out --resize 700 --encoding jpeg --shards 3 --workers 2"


def many_images():
    class_folders(each=130, width=40, height=30)


def start_and_wait_for_work(command=None):
    driver = subprocess.Popen(
        command or [*COMMAND, *SLOW.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    while len(list(Path("out/.shardwright/0/receipts").glob("*/[!.]*"))) < 3:
        assert driver.poll() is None, driver.communicate()
        time.sleep(0.005)
    return driver, psutil.Process(driver.pid).children(recursive=True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("victim", "how", "status", "message"),
    [
        ("driver", signal.SIGKILL, -9, ""),
        ("driver", signal.SIGINT, 130, "Stopped"),
        ("driver", signal.SIGTERM, 143, "Stopped"),
        ("worker", signal.SIGKILL, 1, "killed (SIGKILL)"),
    ],
)
@pytest.mark.slow
def test_a_stopped_build_resumes_to_the_same_bytes(victim, how, status, message):
    many_images()
    driver, workers = start_and_wait_for_work()
    assert len(workers) == 2
    os.kill(driver.pid if victim == "driver" else workers[0].pid, how)
    _, error = driver.communicate(timeout=20)  # the workers hold its output open too
    assert driver.returncode == status and message in error and "Traceback" not in error
    psutil.wait_procs(workers, timeout=1)
    assert all(map(is_gone, workers))
    assert "unfinished" in run("verify out").out
    assert "Reused" in shell(SLOW).out
    resumed = all_bytes()
    shutil.rmtree("out")
    assert shell(SLOW).status == 0 and all_bytes() == resumed and not rejects()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_no_process_outlives_a_program_that_called_build(how):
    many_images()
    script = "from shardwright.pipeline import build; build('in', 'out', resize=700, encoding='jpeg', workers=2)"
    host, descendants = start_and_wait_for_work([sys.executable, "-c", script])
    assert len(descendants) == 3 and not [each for each in descendants if each.net_connections("inet")]
    host.send_signal(how)
    host.communicate(timeout=20)
    psutil.wait_procs(descendants, timeout=1)
    assert all(map(is_gone, descendants)) and not Path("out/manifest.json").exists()


@pytest.mark.slow
def test_a_second_build_is_refused_and_nothing_listens():
    many_images()
    driver, workers = start_and_wait_for_work()
    driver.send_signal(signal.SIGSTOP)
    try:
        assert not [
            socket for process in [psutil.Process(driver.pid), *workers] for socket in process.net_connections("inet")
        ]
        assert "another build is writing" in fails(SLOW, status=75)
    finally:
        driver.send_signal(signal.SIGCONT)
    assert driver.wait(60) == 0


CRASHING = """
import os, signal
from shardwright.transforms.images import kernel
decode = kernel.decode
kernel.decode = lambda data, *more: os.kill(os.getpid(), signal.{}) if data.endswith(b"poison") else decode(data, *more)
"""


@pytest.mark.parametrize("how", ["SIGSEGV", "SIGABRT", "SIGKILL"])
@pytest.mark.slow
def test_only_a_crash_makes_an_image_a_bad_row(how, monkeypatch):
    class_folders()
    write("in/dog/3.png", Path("in/dog/3.png").read_bytes() + b"poison")
    write("hook/sitecustomize.py", CRASHING.format(how))
    with monkeypatch.context() as patched, pytest.raises(ShardwrightError, match=how) as raised:
        patched.setenv("PYTHONPATH", os.path.abspath("hook"))
        build("in", "out", workers=2)
    assert ("dog/3.png" in str(raised.value)) == (how != "SIGKILL")
    assert build("in", "out", max_bad=1).rejected == (how != "SIGKILL")
    assert [(r["file"], how in r["reason"]) for r in rejects()] == [("dog/3.png", True)] * (how != "SIGKILL")


@pytest.mark.parametrize("error", [MemoryError(), OSError(5, "Input/output error")])
def test_the_machines_troubles_are_not_bad_rows(error, monkeypatch):
    def fail(*_):
        raise error

    class_folders()
    with monkeypatch.context() as patched:
        patched.setattr("shardwright.transforms.core.files.read", fail)
        assert "finished work is kept" in fails("build in -o out --max-bad 100%")
    assert build("in", "out").rejected == 0


@pytest.fixture
def unfinished():
    """Sixty rows are encoded, and the build has stopped at a missing file."""
    class_folders(each=30)
    write(
        "in/m.csv",
        "path,label\nlate.png,cat\n"
        + "".join(f"{kind}/{n}.png,{kind}\n" for kind in ("cat", "dog") for n in range(30)),
    )
    fails("build in/m.csv -o out")
    save("in/late.png", flat(5))


def resumed(**options):
    result = build("in/m.csv", "out", **options)
    build("in/m.csv", "fresh", **options)
    assert all_bytes() == all_bytes("fresh") and not Path("out/.shardwright").exists()
    return result.reused


def test_a_restored_file_is_in_and_the_rest_is_not_redone(unfinished):
    assert 50 <= resumed(shards=4, compression="gzip") < 61 and len(rows()) == 61


def test_a_changed_image_is_redone_even_with_the_same_size_and_time(unfinished):
    before = os.stat("in/cat/0.png")
    save("in/cat/0.png", noise(99))
    os.utime("in/cat/0.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.path.getsize("in/cat/0.png") == before.st_size and resumed() >= 45


def test_a_changed_label_or_a_removed_line_redoes_only_its_part(unfinished):
    write(
        "in/m.csv", Path("in/m.csv").read_text().replace("late.png,cat\n", "").replace("cat/7.png,cat", "cat/7.png,dog")
    )
    assert 50 <= resumed() < 60


def test_a_changed_option_or_library_redoes_all(unfinished, monkeypatch):
    shutil.copytree("out", "kept")
    assert resumed(resize=5) == 0
    shutil.rmtree("out")
    os.rename("kept", "out")
    monkeypatch.setattr(one_record, "library_versions", lambda: {"pillow": "99"})
    assert build("in/m.csv", "out").reused == 0


def test_damaged_scratch_is_redone(unfinished):
    parts, receipts = (sorted(Path(f"out/.shardwright/0/{name}").glob("*/*")) for name in ("parts", "receipts"))
    parts[0].unlink()
    write(parts[1], parts[1].read_bytes().replace(b"IHDR", b"ihdr"))
    write(receipts[0], receipts[0].read_bytes()[:9])
    assert 30 <= resumed() < 58


@pytest.mark.slow
def test_a_finished_build_is_up_to_date_until_something_changes():
    class_folders()
    ok("build in -o out")
    finished = all_bytes()
    assert "up to date" in ok("build in -o out --workers 1 --max-bad 5") and all_bytes() == finished
    write(shards()[0], shards()[0].read_bytes().replace(b"IHDR", b"ihdr"))
    assert "Wrote" in ok("build in -o out") and top_bytes() == finished
    finished = all_bytes()
    save("in/cat/new.png", flat(1))
    assert "--overwrite" in fails("build in -o out") and "--resize" in fails("build in -o out --resize 3")
    assert all_bytes() == finished


def test_overwrite_leaves_no_stale_shard_and_no_other_file_is_touched():
    class_folders()
    ok("build in -o in/out --shards 4")
    mine = [write(f"in/out/{name}", "mine") for name in ("notes.txt", "train.log", "index/mine.idx", "preview.png")]
    ok("build in -o in/out --shards 2 --compression gzip --overwrite")
    assert all(path.read_text() == "mine" for path in mine)
    assert len(top_bytes("in/out")) == 2 + 2 + 2 + 2 + len(mine) and "12 records" in ok("verify in/out")


def test_the_output_may_be_the_input_folder_itself():
    class_folders("in/train")
    ok("build in -o in")
    assert "up to date" in ok("build in -o in")


def test_the_old_dataset_stays_whole_until_the_new_rows_are_accepted():
    class_folders()
    ok("build in -o out")
    old = all_bytes()
    write("in/cat/bad.png", "x")
    assert ".shardwright/rejected.csv" in fails("build in -o out --overwrite --resize 4")
    assert old.items() < all_bytes().items()
    ok("verify out")


def test_a_failed_write_leaves_the_old_dataset_and_the_next_run_finishes(monkeypatch):
    class_folders()
    ok("build in -o out --shards 5")
    replace = os.replace

    def full_disk(source, target):
        if target.endswith("00001-of-00002.tfrecord"):
            raise OSError(28, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", full_disk)
        ran = run("build in -o out --shards 2 --overwrite")
    assert ran.status == 1 and "00001-of-00002.tfrecord: No space left" in ran.err and "Wrote" not in ran.out
    assert "12 records in 5 shards" in ok("verify out")
    assert "Reused 12 of 12" in ok("build in -o out --shards 2 --overwrite")
    ok("build in -o fresh --shards 2")
    assert top_bytes() == all_bytes("fresh")


@pytest.mark.slow
def test_a_real_write_error_in_a_worker_keeps_finished_work():
    """Only the shard, of about a megabyte, is over the limit."""
    class_folders(each=40)
    line, limit = "build in -o out --resize 64 --encoding raw", (800_000, 800_000)
    limited = shell(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert limited.status == 1 and "File too large" in limited.err and "Traceback" not in limited.err
    assert build("in", "out", resize=64, encoding="raw").reused == 80


@pytest.mark.slow
def test_a_vanishing_or_unusable_output_gets_a_message():
    many_images()
    driver, _ = start_and_wait_for_work()
    os.rename("out", "gone")
    _, error = driver.communicate(timeout=60)
    assert driver.returncode == 1 and "again" in error and "bug" not in error and not Path("out/manifest.json").exists()
    assert "Not a directory" in fails("build in -o", write("file", "") / "out")


def test_too_little_space_is_warned_of(monkeypatch):
    class_folders()
    monkeypatch.setattr(local.shutil, "disk_usage", lambda _: type("Usage", (), {"free": 100}))
    assert "has 100 B free" in ok("build in -o out")


def test_files_are_synced_before_the_manifest_names_them(monkeypatch):
    class_folders()
    synced, fsync, replace, named = set(), os.fsync, os.replace, []
    monkeypatch.setattr(os, "fsync", lambda descriptor: (fsync(descriptor), synced.add(os.fstat(descriptor).st_ino)))
    monkeypatch.setattr(os, "replace", lambda a, b: (named.append((b, os.stat(a).st_ino in synced)), replace(a, b)))
    ok("build in -o out --shards 2")
    published = {os.path.relpath(path, "out"): was_synced for path, was_synced in named if ".shardwright" not in path}
    assert published == dict.fromkeys(all_bytes(), True) and list(published)[-1] == "manifest.json"


@pytest.mark.parametrize(
    "name",
    ["manifest.json", "rejected.csv", "features.json", "train-00000-of-00001.tfrecord", "val-00003-of-00009.tfrecord"],
)
def test_someone_elses_file_is_never_replaced(name):
    class_folders()
    write(f"out/{name}", "{}")
    assert name in fails("build in -o out --overwrite") and all_bytes() == {name: b"{}"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m["splits"]["train"]["shards"][0].update(path="../precious"), "../precious"),
        (lambda m: m["tfds_files"].append("../precious"), "TFDS file"),
        (lambda m: m["splits"].update({"../precious": m["splits"]["train"]}), "not a split's name"),
        (lambda m: m.update(format_version=99), "format version 99"),
    ],
)
def test_a_manifest_cannot_reach_outside_its_dataset(change, message):
    class_folders()
    ok("build in -o out")
    content = json.loads(Path("out/manifest.json").read_text())
    change(content)
    write("out/manifest.json", json.dumps(content))
    write("precious", "kept")
    assert message in fails("build in -o out --overwrite --shards 2") and message in run("verify out").out
    with pytest.raises(ShardwrightError, match=message):
        rows()
    assert Path("precious").read_text() == "kept"


@pytest.mark.slow
def test_spaces_in_pythons_path_and_shadowing_modules_do_no_harm():
    class_folders()
    ok("build in -o expected")
    venv.create("my env", symlinks=True)
    (packages,) = Path("my env").glob("lib/*/site-packages")
    write(packages / "parent.pth", f"import site; site.addsitedir({str(Path(psutil.__file__).parent.parent)!r})")
    for name in ("pipeline", "random", "transforms"):
        write(f"{name}.py", "raise SystemExit('the wrong module')")
    script = "from shardwright.pipeline import build; build('in', 'spawned', workers=2)"
    subprocess.run([os.path.abspath("my env/bin/python"), "-P", "-c", script], check=True, timeout=60)
    assert shell("build in -o out --workers 2").status == 0
    assert shard_bytes() == shard_bytes("spawned") == shard_bytes("expected")


def test_control_characters_never_reach_the_terminal():
    class_folders(classes=["\x1b[2Jcat"], each=1)
    write("in/\x1b[2Jcat/=cmd\x07\n.png", "x")
    shown = (
        fails("build in -o out")
        + ok("build in -o out --max-bad 1")
        + ok("info out")
        + Path("out/rejected.csv").read_text()
    )
    assert "\\x1b[2Jcat" in shown and not {"\x1b", "\x07"} & set(shown)


def test_names_with_wildcards_are_literal():
    for value, name in enumerate(["c[1].png", "c1.png", "what?.png", "a*b #1.png"]):
        save(f"set [a]/{name}", flat(value))
    ok("build 'set [a]' -o 'out[1]'")
    assert sorted(row["image"].max() for row in rows("out[1]")) == [0, 1, 2, 3]
    storage.delete("set [a]/c[1].png")
    assert os.path.exists("set [a]/c1.png")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux has affinity")
def test_workers_follow_the_affinity():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        "from shardwright.pipeline.runners import local; print(local.usable_workers())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


@pytest.mark.parametrize(("limit", "workers"), [("900000000", 1), ("1700000000", 3), ("max", 64)])
def test_workers_follow_a_containers_memory_limit(limit, workers, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sysconf", lambda name: 10**6)
    monkeypatch.setattr(local, "_CONTAINER_MEMORY_LIMITS", [write("memory.max", f"{limit}\n")])
    assert local.usable_workers() == workers


@pytest.mark.slow
def test_an_abort_for_lack_of_memory_makes_no_bad_row(monkeypatch):
    class_folders()
    write("in/dog/3.png", Path("in/dog/3.png").read_bytes() + b"poison")
    as_rust_does = 'SIGABRT if os.write(2, b"memory allocation of 48000000 bytes failed") else 0'
    write("hook/sitecustomize.py", CRASHING.format(as_rust_does))
    with monkeypatch.context() as patched, pytest.raises(ShardwrightError, match="ran out of memory"):
        patched.setenv("PYTHONPATH", os.path.abspath("hook"))
        build("in", "out", workers=1)
    assert build("in", "out").records == 12


def test_a_saved_reject_is_not_reused_once_its_remedy_is_given():
    for number in range(12):
        np.save(f"{number}.npy", np.ones(3, np.float64 if number == 11 else np.float32))
    write("m.csv", "vector\n" + "".join(f"{number}.npy\n" for number in range(12)))
    assert "--column vector=array:" in fails("build m.csv -o out")
    assert build("m.csv", "out", column="vector=array:float32").records == 12


def test_a_linked_folder_in_the_output_is_refused():
    class_folders()
    write("out/notes.txt", "mine")
    os.symlink("../in", "out/index")
    assert "is a link" in fails("build in -o out")


def test_deleting_a_folder_follows_no_link():
    for name in ("theirs/kept", "ours/top", "ours/parts/deep/part"):
        write(name, "text")
    os.symlink("../../theirs", "ours/parts/folder")
    os.symlink("../theirs/kept", "ours/file")
    os.symlink("theirs", "link")
    with pytest.raises(OSError):
        storage.delete_folder("link")
    for _ in range(2):  # a step may be repeated
        storage.delete_folder("ours")
    assert not Path("ours").exists() and Path("theirs/kept").read_text() == "text"


def test_a_thread_that_outlives_the_main_one_can_delete_a_folder():
    for number in range(40):
        write(f"ours/{number}", "text")
    script = """import threading
from shardwright.common import storage
threading.Thread(target=lambda: (threading.main_thread().join(), storage.delete_folder("ours"))).start()"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not Path("ours").exists()
