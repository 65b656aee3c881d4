#!/bin/sh
# Renders the SVG files into what each system's tray takes. Needs rsvg-convert and ImageMagick.
set -eu
cd "$(dirname "$0")"
for name in protected attention paused; do
	# fyne.io/systray garbles the colour of half-transparent pixels, so there are none. Scaling down smooths the edge.
	rsvg-convert -w 96 $name.svg | convert - -channel A -threshold 50% +channel -strip PNG32:$name.png
	rsvg-convert -w 192 $name.svg | convert - -define icon:auto-resize=32,24,16 $name.ico
	# macOS tints a template itself: the body is black, and the glyph is a hole.
	sed -E '/id="body"/s/#[0-9a-f]+/#000/g; /id="glyph"/s/#[0-9a-f]+/#fff/' $name.svg | rsvg-convert -w 64 -b white |
		convert - -negate -alpha copy -fill black -colorize 100 -strip PNG32:$name-template.png
done
