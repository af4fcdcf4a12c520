import gzip
import itertools
import json
import os
import random
import re
import shutil
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from helpers import (
    all_bytes,
    class_folders,
    every_kind,
    fails,
    flat,
    noise,
    ok,
    pictures,
    rejects,
    rows,
    run,
    save,
    shard_bytes,
    write,
)
from servers import bucket_on, request
from shardwright.common import storage
from shardwright.common.storage import cloud, gcs
from shardwright.pipeline import build, plan
from shardwright.reader import open_dataset, tf_records
from shardwright.transforms.core.source import SECTION_LINES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["gs", "s3"])
def emulator(request):
    with bucket_on(request.param) as bucket:
        yield bucket


@pytest.fixture
def bucket(emulator):
    storage._remote_store.cache_clear()
    yield emulator
    emulator.fault = lambda method, path: None
    storage.delete_folder(emulator.url)


def remote_shards(bucket, folder="out"):
    return {
        name: content for name, content in bucket.download(folder).items() if ".tfrecord" in name and "/" not in name
    }


def test_tiles_are_cut_shuffled_and_updated_in_a_bucket(bucket):
    class_folders(each=2)
    line = f"build {bucket.url}/in -o {bucket.url}/out --tile 8 --update"
    for _ in range(2):
        bucket.upload("in")
        ok(line)
        ok("build in -o out --tile 8 --overwrite")
        assert remote_shards(bucket) == shard_bytes()
        save("in/cat/new.png", flat(1, 20, 20))


def test_every_command_works_on_a_bucket(bucket):
    class_folders(each=20)
    for value, name in enumerate(["c[1].png", "c1.png", "what?.png", "a*b #1+é%20.png"]):
        save(f"in/cat/{name}", flat(value))
    bucket.upload("in")
    ok("build in -o out --shards 3")
    line = f"build {bucket.url}/in -o {bucket.url}/out"
    ok(line, "--shards", 5)
    ok(line, "--shards", 3, "--overwrite")
    assert remote_shards(bucket) == shard_bytes() and {
        name for name in bucket.download("out") if name[0] != "."
    } == set(all_bytes())
    assert "up to date" in ok(line, "--shards", 3) and "OK: 44 records" in ok(f"verify --deep {bucket.url}/out")
    assert "44 records" in ok(f"info {bucket.url}/out") and ok(f"report {bucket.url}/out -o {bucket.url}/page.html")
    dataset = open_dataset(f"{bucket.url}/out")
    assert (dataset[17]["image"] == rows()[17]["image"]).all()
    assert (
        [row["label"] for row in dataset.to_tf().as_numpy_iterator()]
        == [row["label"] for row in dataset]
        == [row["label"] for row in rows()]
    )
    storage.delete(f"{bucket.url}/out/train-00001-of-00003.tfrecord")
    assert "00001-of-00003.tfrecord: the shard is missing" in run(f"verify {bucket.url}/out").out


def test_manifests_arrays_and_globs_in_a_bucket(bucket):
    class_folders(each=2)
    table = pd.DataFrame({"path": ["cat/0.png", "../in/dog/1.png", "dog/absent.png"], "label": ["a", "b", "b"]})
    table.to_csv("in/m.csv")
    table.to_parquet("in/m.parquet")
    np.savez("in/m.npz", x=np.stack([flat(n) for n in range(5)]), y=np.arange(5))
    bucket.upload("in")
    for number, name in enumerate(["m.csv", "m.parquet", "m.npz", "*/1.png"]):
        ok(f"build in/{name} -o local{number} --skip-missing")
        ok(f"build {bucket.url}/in/{name} -o remote{number} --skip-missing")
        assert shard_bytes(f"local{number}") == shard_bytes(f"remote{number}")
    assert [reject["file"] for reject in rejects("remote0")] == ["dog/absent.png"]
    assert "does not exist" in fails(f"build {bucket.url}/nothing -o out")
    assert "does not exist" in fails(f"build {bucket.url}-not/in -o out")


def test_passing_faults_lose_no_row(bucket):
    class_folders(each=20)
    bucket.upload("in")
    ok("build in -o out --shards 2")
    chance, injected = random.Random(0), []

    def fault(method, path):
        injected.append(
            chance.choice([429, 503, "drop", "cut" if method == "GET" else 500]) if chance.random() < 0.15 else None
        )
        return injected[-1]

    bucket.fault = fault
    assert build(f"{bucket.url}/in", f"{bucket.url}/out", shards=2, max_bad="100%").rejected == 0
    assert remote_shards(bucket) == shard_bytes() and {429, 503, "drop", "cut"} <= set(injected)


@pytest.mark.parametrize("status", [503, 403, "drop"])
def test_an_outage_fails_the_build_and_rejects_nothing(bucket, status, monkeypatch):
    monkeypatch.setattr(cloud, "ATTEMPTS", 2)
    monkeypatch.setattr(cloud, "RETRY_SECONDS", 1)
    monkeypatch.setattr(cloud, "THROTTLED_SECONDS", 1)
    class_folders()
    bucket.upload("in")
    bucket.fault = lambda method, path: status if path.partition("?")[0].endswith("3.png") else None
    error = fails(f"build {bucket.url}/in -o out --max-bad 100%", status=1 if status == 403 else 75)
    assert "3.png" in error and not Path("out/manifest.json").exists()
    bucket.fault = lambda method, path: None
    assert build(f"{bucket.url}/in", "out").records == 12


def test_no_partial_object_appears(bucket):
    with pytest.raises(KeyError), storage.create(f"{bucket.url}/half") as file:
        file.write(bytes(9_000_000))
        raise KeyError
    assert storage.stat(f"{bucket.url}/half") is None
    write("files/empty", "")
    write("files/large", random.Random(0).randbytes(9_000_000))
    bucket.upload("files")
    assert bucket.download("files") == all_bytes("files")
    assert storage.read(f"{bucket.url}/files/large", 8_999_990, 99) == Path("files/large").read_bytes()[-10:]


def test_an_unwritable_output_is_found_before_any_work(bucket):
    class_folders()
    bucket.fault = lambda method, path: 403 if method in ("POST", "PUT") else None
    assert "Access was refused" in fails(f"build in -o {bucket.url}/out")


def only_on(scheme, bucket):
    if not bucket.url.startswith(scheme):
        pytest.skip(f"only {scheme} does this")


def test_a_cold_bucket_is_waited_for_after_the_client_has_given_up(bucket, monkeypatch):
    monkeypatch.setattr(cloud, "ATTEMPTS", 1)
    monkeypatch.setattr(cloud, "RETRY_SECONDS", 0.3)
    storage.write(f"{bucket.url}/a", lambda: [b"content"])
    warm_at = time.monotonic() + 2
    requests = []
    bucket.fault = lambda method, path: requests.append(path) or (503 if time.monotonic() < warm_at else None)
    assert storage.read(f"{bucket.url}/a") == b"content" and len(requests) < 40


def test_a_large_shard_never_touches_the_workers_disk(bucket, monkeypatch):
    monkeypatch.setattr(cloud, "_LARGEST_SINGLE_UPLOAD", 1 << 20)
    monkeypatch.setattr(tempfile, "SpooledTemporaryFile", None)
    content = [random.Random(n).randbytes(1_000_003) for n in range(40)]
    storage.write(f"{bucket.url}/large", lambda: content)
    assert storage.read(f"{bucket.url}/large") == b"".join(content)
    with pytest.raises(ZeroDivisionError):
        storage.write(f"{bucket.url}/half", lambda: (content[n] * (1 // (n < 36)) for n in range(40)))
    assert storage.stat(f"{bucket.url}/half") is None


def test_an_upload_that_is_gone_starts_again(bucket):
    only_on("gs", bucket)
    class_folders()
    ok("build in -o out")
    answers = itertools.cycle([410, None])
    bucket.fault = lambda method, path: (
        next(answers) if "/upload/" in path and "ifGenerationMatch" not in path else None
    )
    ok(f"build in -o {bucket.url}/out")
    assert remote_shards(bucket) == shard_bytes()
    ok(f"verify {bucket.url}/out")


def test_objects_that_are_stored_gzipped_give_the_same_records(bucket):
    only_on("gs", bucket)
    class_folders(each=2)
    ok("build in -o out")
    for path in Path("in").rglob("*.png"):
        write(path, gzip.compress(path.read_bytes()))
    bucket.upload("in")

    def as_stored(method, path):
        if "/download/" in path:
            name = unquote(path.partition("/o/")[2].partition("?")[0])
            return (200, [("Content-Encoding", "gzip")], Path(name).read_bytes()) if Path(name).exists() else 404
        return None

    bucket.fault = as_stored
    ok(f"build {bucket.url}/in -o remote")
    assert shard_bytes("remote") == shard_bytes()


def test_a_read_that_fails_its_crc_is_made_again(bucket):
    storage.write(f"{bucket.url}/a", lambda: [b"content"])
    answers = iter([(200, [("x-goog-hash", "crc32c=AAAAAA=="), ("x-amz-checksum-crc32", "AAAAAA==")], b"damaged")])
    bucket.fault = lambda method, path: next(answers, None)
    assert storage.read(f"{bucket.url}/a") == b"content"


def test_without_the_right_to_list_a_missing_image_is_one_bad_row(bucket):
    only_on("s3", bucket)
    pictures("in/a.png", "in/b.png")
    write("in/m.csv", "image\nabsent.png\na.png\nb.png\n")
    bucket.upload("in")
    bucket.fault = lambda method, path: 403 if "list-type" in path or "absent" in path else None
    ok(f"build {bucket.url}/in/m.csv -o out --skip-missing")
    assert [reject["file"] for reject in rejects()] == ["absent.png"] and len(rows()) == 2


def test_credentials_that_expire_do_not_make_images_missing(bucket):
    only_on("s3", bucket)
    for name in "ab":
        storage.write(f"{bucket.url}/{name}", lambda: [b"content"])
    assert storage.stat(f"{bucket.url}/a")
    bucket.fault = lambda method, path: 403
    with pytest.raises(PermissionError):
        storage.stat(f"{bucket.url}/b")


def test_an_aws_profile_that_cannot_be_used_is_named(bucket, monkeypatch):
    only_on("s3", bucket)
    with monkeypatch.context() as patched:
        patched.setenv("AWS_PROFILE", "absent")
        assert "(absent) could not be found" in fails(f"build {bucket.url}/in -o out", status=2)


def test_row_groups_are_not_fetched_many_times_over(bucket):
    images = [save("a.png", noise(n, 300, 300)).read_bytes() for n in range(40)]
    Path("in").mkdir()
    pd.DataFrame({"image": images}).to_parquet("in/t.parquet", row_group_size=1)
    bucket.upload("in")
    bucket.bytes_sent = 0
    ok(f"build {bucket.url}/in/t.parquet -o out")
    # The launcher's sample reads it once, and the workers once more.
    assert bucket.bytes_sent < 4 * Path("in/t.parquet").stat().st_size


def test_a_public_bucket_needs_no_credentials(bucket, monkeypatch):
    storage.write(f"{bucket.url}/a", lambda: [b"content"])
    if bucket.url.startswith("gs"):
        monkeypatch.setenv("API_ENDPOINT_OVERRIDE", os.environ["STORAGE_EMULATOR_HOST"])
    for name in (
        "STORAGE_EMULATOR_HOST",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in ("CLOUDSDK_CONFIG", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, "nowhere")
    storage._remote_store.cache_clear()
    if bucket.url.startswith("gs"):
        assert gcs.GcsClient()._client.api_endpoint.startswith("http://127.0.0.1:")
    bucket.fault = lambda method, path: (200, [], b"public") if "/a" in path else 403
    assert storage.read(f"{bucket.url}/a") == b"public"
    with pytest.raises(PermissionError, match="credentials were found, and the bucket is not public"):
        storage.read(f"{bucket.url}/private")
    monkeypatch.undo()
    storage._remote_store.cache_clear()


def test_an_update_downloads_no_unchanged_object_and_archives_are_read(bucket):
    class_folders()
    shutil.make_archive("packed/in", "zip", "in")
    bucket.upload("in")
    bucket.upload("packed")
    line = f"build {bucket.url}/in -o {bucket.url}/out"
    ok(line)
    ok(f"build {bucket.url}/packed/in.zip -o from-zip --workers 2")
    assert shard_bytes("from-zip") == remote_shards(bucket)
    save("new/in/cat/new.png", flat(1))
    storage.write(f"{bucket.url}/in/cat/new.png", lambda: [Path("new/in/cat/new.png").read_bytes()])
    fetched = set()
    is_download = re.compile(r"/download/.*png|^/bucket/in/.*png").search
    bucket.fault = lambda method, path: fetched.add(unquote(path)) if method == "GET" and is_download(path) else None
    assert "1 added, 0 removed, 0 relabelled, 0 renamed, 12 reused" in ok(line, "--update", "--layout=classes")
    assert fetched and all("new.png" in path for path in fetched)  # Without --layout, a few are opened as samples.


def test_a_long_table_in_an_archive_has_one_reader(bucket):
    """Each further reader would fetch and inflate the member again."""
    pictures("in/a.png")
    write("in/m.csv", "image\n" + "a.png\n" * (SECTION_LINES + 1))
    shutil.make_archive("packed/in", "zip", "in")
    bucket.upload("in")
    bucket.upload("packed")
    for name, readers in (("in/m.csv", 2), ("packed/in.zip/m.csv", 1)):
        assert len(list(plan(f"{bucket.url}/{name}", "out").inputs[0].source.pieces())) == readers


def test_tensorflow_reads_a_bucket_itself_only_with_credentials_that_it_knows(monkeypatch):
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.setattr(tf_records.tf.io.gfile, "get_registered_schemes", lambda: ["gs"])
    user = {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}
    address = "http://127.0.0.1:9/v1/projects/-/serviceAccounts/a@example.invalid:generateAccessToken"
    impersonated = {
        "type": "impersonated_service_account",
        "source_credentials": user,
        "service_account_impersonation_url": address,
    }
    for content, is_known in ((user, True), (impersonated, False)):
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(write("key.json", json.dumps(content))))
        assert tf_records._tensorflow_can_read("gs://bucket/out") == is_known


def test_a_listing_without_checksums_gives_the_version_that_a_look_up_gives(bucket):
    only_on("gs", bucket)
    paths = [f"{bucket.url}/in/{n:02d}" for n in range(20)]
    for path in paths:
        storage.write(path, lambda: [b"content"])

    def without_checksums(method, path):
        if "prefix=" not in path:
            return None
        listing = json.loads(request(bucket._port, method, path)[2])
        listing["items"] = [{**item, "crc32c": None} for item in listing["items"]]
        return 200, [("Content-Type", "application/json")], json.dumps(listing).encode()

    bucket.fault = without_checksums
    assert storage.stat_all(paths) == {path: storage.stat(path) for path in paths}


def test_an_upload_of_which_only_a_part_was_kept_starts_again(bucket, monkeypatch):
    only_on("gs", bucket)
    monkeypatch.setattr(cloud, "_LARGEST_SINGLE_UPLOAD", 1 << 20)
    content = random.Random(0).randbytes(34_000_000)
    answers = [(308, [("Range", "bytes=0-262143")], b"")]
    bucket.fault = lambda method, path: answers.pop() if method == "PUT" and answers else None
    storage.write(f"{bucket.url}/large", lambda: [content])
    assert not answers and storage.read(f"{bucket.url}/large") == content


def test_a_record_costs_one_request_after_the_first_few(bucket):
    class_folders()
    ok(f"build in -o {bucket.url}/out")
    dataset, requests = open_dataset(f"{bucket.url}/out"), []
    first_two = dataset[:2]
    bucket.fault = lambda method, path: requests.append(path)
    assert [dataset[n]["label"] for n in range(12)][:2] == [row["label"] for row in first_two] and len(requests) == 12


@pytest.mark.parametrize("to", ["folders", "parquet"])
def test_an_export_reads_and_writes_buckets(bucket, to):
    ok(f"build {every_kind()} -o {bucket.url}/out --shards 2")
    for output in (f"{bucket.url}/copy", "copy"):
        ok(f"export {bucket.url}/out -o {output} --to {to}")
    assert bucket.download("copy") == all_bytes("copy")
    assert "10 records" in ok(f"build {bucket.url}/copy -o back")
    assert "holds other files" in fails(f"export {bucket.url}/out -o {bucket.url}/out --to {to}")


def test_a_build_lists_each_folder_three_times_and_deletes_in_batches(bucket):
    class_folders(classes=[f"class{name}" for name in "abcdefghij"], each=30)
    bucket.upload("in")
    requests = []
    bucket.fault = lambda method, path: requests.append(f"{method} {unquote(path)}")
    ok(f"build {bucket.url}/in -o {bucket.url}/out")
    assert sum("prefix=in/classa/" in each for each in requests) == 3
    assert sum(each.startswith("DELETE") for each in requests) < 10 and len(requests) < 300 + 300
    assert not any(name.startswith(".") for name in bucket.download("out"))
