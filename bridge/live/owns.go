package live

// Owns reports whether a name in the state folder is the register or the kill switch, which running bridges rely on.
func Owns(name string) bool { return name == folder || name == latchFile }
