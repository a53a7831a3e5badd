"""A window that shows an episode at its real speed."""

import os

from a3c.arrays import Array
from a3c.errors import InputError
from a3c.media.extra import optional

_SIDE = 600  # smaller frames are enlarged until their longer side is about this


class Window:
    """Closing it, or Esc, is the same as Ctrl-C."""

    def __init__(self, title: str) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        self._pygame = pygame = optional("pygame", "--render")
        try:
            pygame.display.init()
            blind = pygame.display.get_driver() in ("dummy", "offscreen")
        except pygame.error:
            blind = True
        if blind:
            self.close()
            raise InputError(
                "--render needs a display, and there is none. To write a file that you can watch "
                "elsewhere, use --video episode.mp4."
            )
        pygame.display.set_caption(title)
        self._clock = pygame.time.Clock()

    def show(self, frame: Array, fps: float) -> None:
        pygame = self._pygame
        surface = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        surface = pygame.transform.scale_by(surface, max(1, round(_SIDE / max(frame.shape))))
        screen = pygame.display.get_surface() or pygame.display.set_mode(surface.get_size())
        screen.blit(surface, (0, 0))
        pygame.display.flip()
        self.listen()
        self._clock.tick(fps)

    def listen(self) -> None:
        """Call it often, or the desktop takes the window for hung."""
        pygame = self._pygame
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                raise KeyboardInterrupt

    def close(self) -> None:
        self._pygame.display.quit()
