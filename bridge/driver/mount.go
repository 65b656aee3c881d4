package driver

// MountError says that an engine cannot give a sandbox one of its mounts. Nothing of the server has run.
type MountError struct{ Err error }

func (e *MountError) Error() string { return e.Err.Error() }
func (e *MountError) Unwrap() error { return e.Err }
