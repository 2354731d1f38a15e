from gpufuzz.core.host_memory import host_memory


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_it_is_the_least_limit_of_the_cgroups_above(tmp_path):
    def limit(membership):
        write(tmp_path / "proc/self/cgroup", membership)
        return host_memory(tmp_path)

    write(tmp_path / "sys/fs/cgroup/job/memory.max", "5000\n")
    write(tmp_path / "sys/fs/cgroup/job/step/memory.max", "max\n")
    write(tmp_path / "sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n")
    assert limit("0::/job/step\n") == 5000
    assert limit("5:cpu:/job\n4:memory:/container\n") == 7000
    assert limit("0::/\n") > 1 << 20
