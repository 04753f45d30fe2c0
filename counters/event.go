package counters

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Event is a counter on one instance of its block, in every shader engine and XCC.
type Event struct {
	Counter  Counter
	Instance int
}

// Events resolves names, keeping their order and any repeats. Each argument may hold several,
// between commas or spaces. TCC_HIT is every instance that the product has, and TCC_HIT[3] is one.
func (p Product) Events(names ...string) ([]Event, error) {
	var events []Event
	separator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	for word := range strings.FieldsFuncSeq(strings.Join(names, " "), separator) {
		name, index, indexed := strings.Cut(word, "[")
		c, err := p.Counter(name)
		if err != nil {
			return nil, err
		}
		b, _ := p.Block(c.Block)
		if !indexed {
			for i := range b.Instances {
				events = append(events, Event{c, i})
			}
			continue
		}
		digits, closed := strings.CutSuffix(index, "]")
		i, err := strconv.ParseUint(digits, 10, 31)
		if !closed || err != nil {
			return nil, fmt.Errorf("cannot read the instance in %.80q: write it as in %s[0]", word, c.Name)
		}
		e := Event{c, int(i)}
		if err := p.ValidateEvent(e); err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	return events, nil
}

// ValidateEvent reports whether the product has the event's counter, under that id, and its instance.
func (p Product) ValidateEvent(e Event) error {
	c, err := p.Counter(e.Counter.Name)
	if err != nil {
		return err
	}
	if c.ID != e.Counter.ID || c.Block != e.Counter.Block {
		return fmt.Errorf("%s is event %d of %s on %s, not event %d of %s",
			c.Name, c.ID, c.Block, p.Target, e.Counter.ID, e.Counter.Block)
	}
	if b, _ := p.Block(c.Block); e.Instance < 0 || e.Instance >= b.Addressable {
		return fmt.Errorf("%s has no instance %d on %s: those of %s run from 0 to %d",
			c.Name, e.Instance, p.Name, b.Name, b.Addressable-1)
	}
	return nil
}
