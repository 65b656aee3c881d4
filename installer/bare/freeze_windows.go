package bare

import "os"

// freeze does nothing: Windows has no signal for it.
func freeze(*os.Process) {}
