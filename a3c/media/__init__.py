"""Pictures: videos, a window and plots. These need the `media` extra."""
