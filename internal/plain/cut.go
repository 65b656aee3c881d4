package plain

// Cut is Line for places with little room: text over limit characters ends in an ellipsis.
func Cut(s string, limit int) string {
	line := []rune(Line(s))
	if len(line) <= limit {
		return string(line)
	}
	return string(line[:limit-1]) + "…"
}
