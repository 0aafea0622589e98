"""Gives examples/speech_segments one recording in many encodings. Usage: speech_test.py EXAMPLE WRITE_MODEL"""

import math
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

# Has Silero's inputs and outputs, and takes anything loud for speech.
LOUDNESS = """g (float[1, 576] input, float[2, 1, 128] state, int64 sr) => (float[1, 1] output, float[] stateN) {
  output = ReduceMax(input)
  stateN = Identity(state)
}"""
PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE


def chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def encode(value: float, kind: int, width: int) -> bytes:
    if kind == FLOAT:
        return struct.pack("<f", value)
    number = round(value * 2 ** (8 * width - 1))
    return bytes([number + 128]) if width == 1 else number.to_bytes(width, "little", signed=True)


def recording(rate: int = 16000, channels: int = 1, width: int = 2, kind: int = PCM, pitch: int = 440) -> bytes:
    """1.5 s, with a tone from 0.4 s to 1 s, and a tag of odd length before the samples."""
    tone = (0.9 * math.sin(2 * math.pi * pitch * i / rate) * (0.4 < i / rate < 1) for i in range(rate * 3 // 2))
    samples = b"".join(encode(value, kind, width) * channels for value in tone)
    form = struct.pack("<HHIIHH", kind, channels, rate, rate * channels * width, channels * width, 8 * width)
    if kind == EXTENSIBLE:
        form += struct.pack("<HHI", 22, 8 * width, 3) + bytes.fromhex("0100000000001000800000aa00389b71")
    tag = chunk(b"LIST", b"INFO" + chunk(b"ISFT", b"tests")) + chunk(b"JUNK", b"odd")
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", form) + tag + chunk(b"data", samples))


def main() -> None:
    example, write_model = sys.argv[1:]
    plain, found = recording(), "0.38 s to 1.02 s"
    length_at = plain.index(b"data") + 4
    cases = {
        "plain": (plain, 0, found),
        "stereo at 44.1 kHz": (recording(44100, channels=2), 0, found),
        "8 bits at 8 kHz": (recording(8000, width=1), 0, found),
        "24 bits, extensible": (recording(48000, channels=2, width=3, kind=EXTENSIBLE), 0, found),
        "floats": (recording(22050, width=4, kind=FLOAT), 0, found),
        "streamed": (plain[:length_at] + b"\xff" * 4 + plain[length_at + 4 :], 0, found),
        "cut short": (plain[:-1001], 0, found),
        "a tone that 16 kHz cannot hold": (recording(48000, pitch=15000), 0, ""),
        "no samples": (plain[: length_at + 4], 0, ""),
        "not a recording": (b"Dear diary, this is plain text.", 1, ""),
    }
    with tempfile.TemporaryDirectory() as folder:
        model, sound = Path(folder, "model.onnx"), Path(folder, "sound.wav")
        model.write_bytes(subprocess.check_output([write_model, LOUDNESS, ""]))
        for name, (contents, status, text) in cases.items():
            sound.write_bytes(contents)
            result = subprocess.run([example, model, sound], capture_output=True, text=True)
            if (result.returncode, result.stdout.split()) != (status, text.split()):
                sys.exit(f"{name}: {result}")


if __name__ == "__main__":
    main()
