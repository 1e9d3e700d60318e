from lakefeed import __version__

version = __version__
