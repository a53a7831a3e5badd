"""MP4 and GIF files, streamed through ffmpeg one frame at a time."""

import math
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from a3c.arrays import Array
from a3c.errors import InputError, RunError
from a3c.media.extra import optional
from a3c.runs.files import draft_of, make_writable_folder, move_into_place, writing

_SIDE = {".mp4": 480, ".gif": 320}  # smaller frames are enlarged until their longer side is this
_GIF_FASTEST = 50  # browsers play anything faster in slow motion


class Video:
    """The file appears only on `close`, so a failure leaves any earlier one whole."""

    def __init__(self, path: Path, flag: str) -> None:
        if path.suffix.lower() not in _SIDE or path.is_dir():
            raise InputError(f"{flag} must name a file that ends in .mp4 or .gif, not {path}.")
        self._program = optional("imageio_ffmpeg", flag).get_ffmpeg_exe()
        make_writable_folder(path.parent, flag)
        self.path, self._draft = path, draft_of(path.absolute())
        self._ffmpeg: subprocess.Popen[bytes] | None = None

    def show(self, frame: Array, fps: float) -> None:
        self._ffmpeg = self._ffmpeg or self._start(frame, fps)
        assert self._ffmpeg.stdin
        try:
            # From a thread, which Ctrl-C does not interrupt: ffmpeg would fail on half a frame.
            self._writer.submit(self._ffmpeg.stdin.write, frame.tobytes()).result()
        except OSError:
            self.close()  # which says why

    def close(self) -> None:
        ffmpeg, self._ffmpeg = self._ffmpeg, None
        if not ffmpeg:
            return
        with self._errors as errors, writing(self.path):
            self._writer.shutdown()
            ffmpeg.communicate()
            errors.seek(0)
            # ffmpeg can report a full disk, and still exit with 0.
            if (said := errors.read().decode(errors="replace").strip()) or ffmpeg.returncode:
                with suppress(OSError):
                    self._draft.unlink()
                raise RunError(f"Cannot write {self.path}. ffmpeg says: {said[-300:]}")
            move_into_place(self._draft, self.path)

    def abandon(self) -> None:
        ffmpeg, self._ffmpeg = self._ffmpeg, None
        if ffmpeg:
            with self._errors, self._writer:
                ffmpeg.kill()
                ffmpeg.communicate()
            self._draft.unlink(missing_ok=True)

    def _start(self, frame: Array, fps: float) -> "subprocess.Popen[bytes]":
        height, width, _ = frame.shape
        kind = self.path.suffix.lower()
        zoom = math.ceil(_SIDE[kind] / max(height, width))
        filters = f"scale=iw*{zoom}:ih*{zoom}:flags=neighbor,"
        if kind == ".gif":
            filters += f"fps={_GIF_FASTEST}," if fps > _GIF_FASTEST else ""
            # A palette for each frame: one for the whole video would keep them all in memory.
            filters += "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
            encoding = ["-f", "gif"]
        else:
            filters += "pad=ceil(iw/2)*2:ceil(ih/2)*2"  # H.264 takes only even sizes
            encoding = ["-f", "mp4", "-c:v", "libx264", "-preset", "veryfast", "-crf", "18"]
            encoding += ["-pix_fmt", "yuv420p", "-movflags", "+faststart"]
        source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}"]
        source += ["-framerate", f"{fps:g}", "-i", "-"]
        self._writer = ThreadPoolExecutor(1)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        return subprocess.Popen(
            [self._program, "-y", "-v", "error", *source, "-vf", filters, *encoding, self._draft],
            stdin=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,  # Ctrl-C is for us, who then finish the file
        )
