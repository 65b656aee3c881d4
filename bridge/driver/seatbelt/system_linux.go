package seatbelt

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Linux has no Seatbelt. This file is what lets the supervision and the self-test be tested there.

func processes() (table []process, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, notOne := strconv.Atoi(entry.Name())
		if notOne != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 20 || fields[0] == "X" {
			continue
		}
		p := process{identity: identity{pid, fields[19]}, ended: fields[0] == "Z" && fields[17] == "1"}
		if _, err := fmt.Sscan(strings.Join(fields[1:4], " "), &p.parent, &p.group, &p.session); err == nil {
			table = append(table, p)
		}
	}
	return table, err
}

func systemProbes(probeOrder) []probe { return nil }
