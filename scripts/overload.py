"""Loads a server of its own at twice its capacity, among malformed, oversized and stalled requests.

It fails if an accepted request is answered wrongly, if another gets the wrong status, or if the memory grows.
"""

import argparse
import asyncio
import io
import json
import random
import re
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

from PIL import Image

WINDOWS = 5


class Load:
    def __init__(self, port: int, photos: list[tuple[bytes, list[float]]]) -> None:
        self.port, self.photos, self.random = port, photos, random.Random(0)
        self.outcomes = Counter[tuple[str, int]]()
        Image.new("1", (9000, 9000)).save(content := io.BytesIO(), "PNG")
        self.huge = content.getvalue()

    async def post(self, body: bytes, path: str = "/predict", length: int | None = None) -> tuple[int, bytes]:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        head = f"POST {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {length or len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        header = await reader.readuntil(b"\r\n\r\n")
        content = await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", header)[0]))
        writer.close()
        return int(header.split()[1]), content

    async def sound(self) -> None:
        body, expected = self.random.choice(self.photos)
        status, content = await self.post(body)
        pairs = zip(json.loads(content)["probabilities"], expected, strict=True) if status == 200 else []
        is_right = all(abs(ours - theirs) < 1e-4 for ours, theirs in pairs)
        self.outcomes["sound" if is_right else "wrongly answered", status] += 1

    async def hostile(self) -> None:
        body = self.random.choice(self.photos)[0]
        kinds = {
            "cut short": lambda: self.post(body[:200]),
            "noise": lambda: self.post(self.random.randbytes(3 << 20)),
            "nested": lambda: self.post(b"[" * 200_000, "/v2/models/model/infer"),
            "oversized": lambda: self.post(body, length=1 << 30),
            "too many pixels": lambda: self.post(self.huge),
            "stalled": lambda: self.post(body[:1000], length=len(body)),
        }
        kind = self.random.choice(list(kinds))
        self.outcomes[kind, (await kinds[kind]())[0]] += 1

    async def capacity(self) -> float:
        async def client() -> None:
            while time.monotonic() < start + 5:
                await self.sound()

        start = time.monotonic()
        await asyncio.gather(*(client() for _ in range(32)))
        return self.outcomes.pop(("sound", 200)) / (time.monotonic() - start)

    async def sustain(self, rate: float, seconds: int, process: int) -> list[float]:
        """Returns the server's memory in MiB, once a second."""
        memory: list[float] = []
        start = time.monotonic()
        async with asyncio.TaskGroup() as requests:
            for sent in range(int(rate * seconds)):
                await asyncio.sleep(start + sent / rate - time.monotonic())
                requests.create_task(self.sound())
                if sent % 10 == 0:
                    requests.create_task(self.hostile())
                if time.monotonic() > start + len(memory):
                    status = Path(f"/proc/{process}/status").read_text()
                    memory.append(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024)
        return memory


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run overload", description=__doc__)
    parser.add_argument("gradus")
    parser.add_argument("model")
    parser.add_argument("photos", help="a folder")
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    lines = subprocess.check_output([options.gradus, "predict", options.model, options.photos, "--json"])
    photos = [
        (Path(line["path"]).read_bytes(), line["probabilities"])
        for line in map(json.loads, lines.splitlines())
    ]
    with subprocess.Popen(
        [options.gradus, "serve", options.model, "--port=0"], stdout=subprocess.PIPE
    ) as server:
        try:
            assert server.stdout
            load = Load(int(re.findall(rb":(\d+)/", server.stdout.readline())[0]), photos)
            capacity = asyncio.run(load.capacity())
            memory = asyncio.run(load.sustain(2 * capacity, options.seconds, server.pid))
        finally:
            server.terminate()
    size = len(memory) // WINDOWS
    means = [statistics.mean(memory[i * size : (i + 1) * size]) for i in range(WINDOWS)]
    print(f"capacity: {capacity:.0f} a second\nmemory in MiB, by fifths: {[round(mean) for mean in means]}")
    for (kind, status), count in sorted(load.outcomes.items()):
        print(f"{kind}: {count} x {status}")
    allowed = {
        "sound": {200, 503},
        "oversized": {413},
        "too many pixels": {413},
        "stalled": {408},
        "wrongly answered": set(),
    }
    if any(status not in allowed.get(kind, {400, 503}) for kind, status in load.outcomes):
        raise SystemExit("error: some requests got the wrong answer")
    if means[-1] > 1.05 * means[1] or server.returncode != 0:
        raise SystemExit("error: the memory has grown, or the server did not stop well")


if __name__ == "__main__":
    main()
