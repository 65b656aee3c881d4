//go:build !darwin

package browser

func (d Desktop) environ() []string {
	environ := []string{} // nil would stand for this process's own
	for key, value := range d.Env {
		environ = append(environ, key+"="+value)
	}
	return environ
}
