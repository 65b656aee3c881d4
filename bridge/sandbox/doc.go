// Package sandbox puts one launch together: it takes a run's flags to a policy, a prepared package and a backend,
// and hands back the running server's stdio. It knows nothing of MCP, and imports the packages beside it, other
// than bridge/live and the relay's.
//
// A start goes through four values, and the files follow them:
//
//	Request   what the client asked for
//	Recipe    what its policy admits: resolve.go, with choose.go for the backend, inputs.go for the shares and
//	          variables, and answers.go for the key of kept answers
//	plan      one sandbox, filled in by start.go on a site, which is a backend that is ready (site.go, backend.go)
//	Process   the running server: spec.go and boot.go make it of a plan, and control.go follows it to its end
//
// Each plan*.go adds one thing to a plan. plancommand.go picks among plannpm.go, planuv.go, planprogram.go and
// planimage.go by the shape of the command, and the others add what any server may need. Installs (install.go),
// --setup (setup.go) and the doctor's trials (trial.go) are plans too, and boot in the same way.
//
// A start on E2B has no plan and no guest, and is in cloud*.go. kill.go ends sandboxes from any process.
//
// What stands alone is in packages below this one: keeper stays with a running sandbox, furniture holds the files that
// every sandbox is given, and parcel reads what --fs copies. bridge/machine knows the user's settings and runtimes.
package sandbox
