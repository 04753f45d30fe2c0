package metrics

import "strings"

// aliases are the names in AMD's tools of metrics that measure the same thing, though AMD may give
// it in percent or KiB. Two of them differ only in letter case.
var aliases = []struct{ amd, ours string }{
	{"GPUBusy", "gpu_busy"},
	{"GPU_UTIL", "gpu_busy"},
	{"FETCH_SIZE", "read_bytes"},
	{"FetchSize", "read_bytes"},
	{"WRITE_SIZE", "write_bytes"},
	{"WriteSize", "write_bytes"},
	{"L2CacheHit", "l2_hit_rate"},
	{"LDSBankConflict", "lds_conflict_share"},
	{"LdsBankConflict", "lds_conflicts_per_access"},
	{"VALUBusy", "valu_util"},
	{"VALUUtilization", "valu_active_lanes"},
	{"MfmaUtil", "mfma_util"},
	{"OccupancyPercent", "occupancy"},
	{"MeanOccupancyPerCU", "waves_per_cu"},
}

// FromAMD returns our name for a metric of AMD's tools, or "".
func FromAMD(name string) string {
	ours := ""
	for _, a := range aliases {
		if a.amd == name || ours == "" && strings.EqualFold(a.amd, name) {
			ours = a.ours
		}
	}
	return ours
}

// AMDNames returns what AMD's tools call a built-in metric.
func AMDNames(name string) []string {
	var names []string
	for _, a := range aliases {
		if a.ours == name {
			names = append(names, a.amd)
		}
	}
	return names
}
