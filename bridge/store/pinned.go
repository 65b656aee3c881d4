package store

// Pinned names the versions that launches stay on, or is "" if there are none yet.
func (s Store) Pinned() string {
	if p, err := s.readPin(); err == nil && p.Packages != nil {
		return p.version()
	}
	return ""
}
