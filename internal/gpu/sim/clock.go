package sim

// SetClock replaces Config.Now of a device that has not been used yet.
func (d *Device) SetClock(now func() int64) { d.now, d.created = now, now() }
