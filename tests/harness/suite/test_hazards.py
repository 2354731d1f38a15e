"""A suite for the plugin to check. Without stress every test passes; the `racy` ones by luck."""

import time

import pytest
from words import allocate, copy, fill, on_host, pinned, read, stream, wait

CAREFUL = pytest.mark.parametrize("careful", [False, True], ids=["racy", "careful"])
PAUSE = 0.01  # Long enough for an idle device to finish.


@pytest.fixture
def streams():
    return stream(), stream()


@CAREFUL
def test_overwrite(streams, careful):
    first, second = streams
    x, y = allocate(), allocate()
    fill(x, 7, first)
    wait(first)
    copy(y, x, second)
    wait(second) if careful else time.sleep(PAUSE)
    fill(x, 0, first)
    assert read(y) == 7


class TestStaging:
    @CAREFUL
    def test_refill(self, careful):
        assert not vars(self)
        self.ran = True
        only, staging, x = stream(), pinned(), allocate()
        on_host(staging).value = 5
        copy(x, staging, only)
        wait(only) if careful else time.sleep(PAUSE)
        on_host(staging).value = 0
        assert read(x) == 5


@pytest.fixture(scope="module")
def shared_word():
    return allocate()


@pytest.mark.parametrize("turn", range(2))
def test_leaves_work_behind(shared_word, turn):
    fill(shared_word, turn, stream())


def test_on_the_host():
    assert sum(range(4)) == 6
