package screen

// AtMost returns a screen that wraps at this width or the terminal's, even in a pipe. It is for text that will be pasted.
func (s Screen) AtMost(width int) Screen {
	narrow := *s.device
	if narrow.width == 0 || narrow.width > width {
		narrow.width = width
	}
	s.device = &narrow
	return s
}
