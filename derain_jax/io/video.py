"""Streams a video's frames through a function, and keeps everything else as it was."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation
from tqdm import tqdm

from derain_jax.errors import UserError, first_line
from derain_jax.io import atomic
from derain_jax.threads import ordered_map

_H264 = ("libx264", {"crf": "16", "preset": "veryfast"})
_ENCODERS = {
    ".webm": ("libvpx-vp9", {"crf": "20", "b": "0", "cpu-used": "4"}),
    # AVI has no timestamps for frames that are stored out of order.
    ".avi": (_H264[0], {**_H264[1], "bf": "0"}),
}
_COLOUR_TAGS = ("color_primaries", "color_trc")
_BT601, _LIMITED_RANGE = 6, 1
# The scaler's name for each colour matrix that a stream can be tagged with, other than BT.601.
_MATRICES = {1: "itu709", 4: "fcc", 7: "smpte240m", 9: "bt2020"}
# Without these flags, each conversion darkens the picture by about a level.
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def transform(
    source: Path, target: Path, function: Callable[[np.ndarray], np.ndarray], threads: int = 1
) -> None:
    """`function` gets each frame upright, as HxWx3. Sound and subtitles are copied unchanged."""
    try:
        with (
            atomic.staged(target) as new,
            av.open(str(source.absolute())) as reader,
            av.open(str(new), "w") as writer,
        ):
            _Transcoder(source, reader, writer, target.suffix.lower()).run(function, threads)
    except UserError:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise UserError(
            f"Could not turn {source} into {target} ({first_line(error)}). "
            "Check that it plays, and give the result the same suffix."
        ) from error


class _Transcoder:
    def __init__(self, source: Path, reader: Any, writer: Any, suffix: str) -> None:
        self.source, self.reader, self.writer = source, reader, writer
        # The header needs what only a decoded frame tells, such as the rotation.
        with av.open(reader.name) as probe:
            first = next(probe.decode(video=0), None) if probe.streams.video else None
        if first is None:
            raise UserError(f"{source} holds no video frames.")
        self.video = reader.streams.video[0]
        self.turns = round(first.rotation / 90)
        self.deep = first.format.components[0].bits > 8
        self.encoder = self._add_encoder(first, *_ENCODERS.get(suffix, _H264))
        self.copies = {}
        for stream in (*reader.streams.audio, *reader.streams.subtitles):
            self.copies[stream] = copy = writer.add_stream_from_template(stream, opaque=True)
            copy.metadata.update(stream.metadata)
        writer.metadata.update(reader.metadata)

    def run(self, function: Callable[[np.ndarray], np.ndarray], threads: int) -> None:
        durations: dict[int, int] = {}

        def write(encoded: list[Any]) -> None:
            for packet in encoded:
                # Encoders drop durations, and the last one sets the clip's length.
                packet.duration = durations.pop(packet.pts, packet.duration)
                self.writer.mux(packet)

        results = ordered_map(
            lambda frame: (self._process(frame, function), frame.duration), self._frames(), threads
        )
        total = self.video.frames or None
        for result, duration in tqdm(results, total=total, unit="frame", disable=None, leave=False):
            durations[result.pts] = duration
            write(self.encoder.encode(result))
        write(self.encoder.encode())

    def _frames(self) -> Iterator[Any]:
        """Copies the other streams' packets as it passes them."""
        packets = 0
        for packet in self.reader.demux(self.video, *self.copies):
            if packet.stream is self.video:
                packets += packet.size > 0
                yield from packet.decode()
            elif packet.size:
                packet.stream = self.copies[packet.stream]
                self.writer.mux(packet)
        if "mov" in self.reader.format.name and packets < self.video.frames and self._is_cut():
            raise UserError(f"{self.source} is cut short after {packets} frames; copy it again.")

    def _is_cut(self) -> bool:
        """An edit list also leaves frames unread, so look at where the index points."""
        size = self.source.stat().st_size
        return any(entry.pos + entry.size > size for entry in self.video.index_entries)

    def _add_encoder(self, first: Any, codec: str, options: dict[str, str]) -> Any:
        rate = self.video.guessed_rate or Fraction(25)
        stream = self.writer.add_stream(codec, rate, options=options)
        context = stream.codec_context
        context.width, context.height = first.width, first.height
        # Subsampled colour needs even sizes.
        halved = first.format.chroma_width(2) == 1 and first.width % 2 == first.height % 2 == 0
        context.pix_fmt = ("yuv420p" if halved else "yuv444p") + ("10le" if self.deep else "")
        stream.time_base = context.time_base = self.video.time_base
        if self.video.sample_aspect_ratio:
            context.sample_aspect_ratio = self.video.sample_aspect_ratio
        context.colorspace = _BT601 if first.format.is_rgb else first.colorspace
        context.color_range = _LIMITED_RANGE if first.format.is_rgb else first.color_range
        for tag in _COLOUR_TAGS:
            setattr(context, tag, getattr(self.video.codec_context, tag))
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            stream.set_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
        stream.metadata.update(self.video.metadata)
        return stream

    def _process(self, frame: Any, function: Callable[[np.ndarray], np.ndarray]) -> Any:
        rgb, context = "rgb48le" if self.deep else "rgb24", self.encoder.codec_context
        upright = np.rot90(
            frame.reformat(format=rgb, interpolation=_EXACT).to_ndarray(), self.turns
        )
        pixels = np.ascontiguousarray(np.rot90(function(upright), -self.turns))
        result = av.VideoFrame.from_ndarray(pixels, format=rgb).reformat(
            format=context.pix_fmt,
            dst_colorspace=_MATRICES.get(context.colorspace, "itu601"),
            dst_color_range=context.color_range,
            interpolation=_EXACT,
        )
        result.pts = frame.dts if frame.pts is None else frame.pts
        result.time_base = self.video.time_base
        return result
