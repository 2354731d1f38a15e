from gpufuzz.torch.disk_cache import DiskCache


def test_workers_share_a_folder_until_it_is_full(tmp_path):
    one, other = DiskCache(tmp_path, 5), DiskCache(tmp_path, 5)
    assert one.folder == other.folder
    one.count(3)
    other.count(1)
    assert not one.is_full()
    other.count(1)
    assert one.is_full()
    assert DiskCache(tmp_path, 5).folder != one.folder


def test_a_full_folder_is_deleted_only_after_its_last_worker_has_ended(tmp_path):
    slow = DiskCache(tmp_path, 2)
    kernel = slow.folder / "ab" / "kernel.so"
    kernel.parent.mkdir()
    kernel.touch()
    slow.count(2)
    restarted = DiskCache(tmp_path, 2)
    assert kernel.exists()
    slow.tally.close()
    assert DiskCache(tmp_path, 2).folder == restarted.folder
    assert not slow.folder.exists()


def test_a_folder_with_room_stays_warm_for_the_next_campaign(tmp_path):
    first = DiskCache(tmp_path, 2)
    first.count(1)
    (first.folder / "kernel.so").touch()
    first.tally.close()
    assert (DiskCache(tmp_path, 2).folder / "kernel.so").exists()
