"""Writes the inputs that the fuzzers start from.

Usage: seeds.py GPUFUZZ FOLDER. The cases and the frames are those of the real program, so they
follow the formats as those grow.
"""

import os
import shlex
import shutil
import struct
import subprocess
import sys
import threading
from pathlib import Path

FRAME_HEADER = struct.Struct("<IQ")
SMALL = ["--seed", "1", "--statements", "6", "--elements", "4"]
GMM = "2 2 3\n0.5\n-1.25\n1.5 2.5\n-0.5 1200.25\n0.1 0.2 0.3\n0.4 0.5 0.6\n1 2\n3 4.5\n-5 6\n1 0\n"


def copy_frames(source: int, target: int, stem: str) -> None:
    with os.fdopen(source, "rb") as reader, os.fdopen(target, "wb") as writer:
        count = 0
        while header := reader.read(FRAME_HEADER.size):
            message, payload = map(reader.read, FRAME_HEADER.unpack(header))
            Path(f"{stem}-{count}").write_bytes(
                message if count % 5 else header + message + payload
            )
            count += 1
            writer.write(header + message + payload)
            writer.flush()


def record(worker: str, folder: str) -> None:
    """Stands between the harness and a worker, and keeps what they say."""
    requests, replies = os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        os.dup2(requests[0], 3)
        os.dup2(replies[1], 4)
        os.execv(worker, [worker])
    threading.Thread(target=copy_frames, args=(replies[0], 4, f"{folder}/out"), daemon=True).start()
    copy_frames(3, requests[1], f"{folder}/in")


def write_seeds(gpufuzz: Path, folder: Path) -> None:
    cases, gmms, frames = (folder / name for name in ["case", "gmm", "protocol"])
    shutil.copytree(Path(__file__).parents[2] / "corpus", cases, dirs_exist_ok=True)
    for index in range(40):
        command = [str(gpufuzz), "gen", "--backend", "builtin:sim", *SMALL, "--index", str(index)]
        (cases / str(index)).write_bytes(subprocess.check_output(command))
    (folder / "data.csv").write_text("a;b\n1,5;2\n")
    (cases / "literals").write_text(
        'gpufuzz 1\nwarmup 2\nwarmup {\nw = input f32[2] csv="data.csv"\noutput w\n}\n'
        "x = input f64[2] values=[nan,-1e3] | seed=1 range=-8..8 step=0.25\noutput x\n"
    )
    gmms.mkdir(exist_ok=True)
    (gmms / "plain").write_text(GMM)
    (gmms / "sheet").write_text("Title;\r\n" + GMM.replace(" ", ";").replace(".", ","), "utf-16")
    (gmms / "quoted").write_text(GMM.replace(" ", ",").replace("1200.25", '"1,200.25" # note'))
    frames.mkdir(exist_ok=True)
    worker = [sys.executable, __file__, "--record", gpufuzz.with_name("gpufuzz-builtin"), frames]
    flags = ["--cases", "40", "--jobs", "1", "--out", str(folder / "recorded"), *SMALL]
    subprocess.check_output([str(gpufuzz), "--worker", shlex.join(map(str, worker)), *flags])


if __name__ == "__main__":
    if sys.argv[1] == "--record":
        record(sys.argv[2], sys.argv[3])
    else:
        write_seeds(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
