package policy

import "cmp"

// NeverSleeps reports whether the server has work to do while no client asks it anything.
func (p *Policy) NeverSleeps() bool { return p.StayAwake || len(p.Listen) > 0 }

// CodeRoot returns the package or project around a program or a script, or else the file itself.
func (r *Rules) CodeRoot(file string) string {
	file = resolve(file)
	return cmp.Or(packageRoot(file, r.home), file)
}
