package aqlprofile_test

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
)

var mi300x = must(counters.Lookup("mi300x"))

func plan(names string) (*aqlprofile.Layout, error) {
	return aqlprofile.Plan(mi300x, must(mi300x.Events(names)), aqlprofile.Options{})
}

func TestColumnNamesAndOrder(t *testing.T) {
	var got []string
	for _, c := range must(plan("TCC_HIT[3] CPC_CPC_STAT_BUSY TA_TA_BUSY[4] SQ_WAVES TCC_HIT[1] SQ_WAVES")).Columns() {
		got = append(got, c.Name)
	}
	want := strings.Fields(`TCC_HIT_i1 TCC_HIT_i3 CPC_CPC_STAT_BUSY TA_TA_BUSY_se0_i4 TA_TA_BUSY_se1_i4
		TA_TA_BUSY_se2_i4
		TA_TA_BUSY_se3_i4 SQ_WAVES_se0 SQ_WAVES_se1 SQ_WAVES_se2 SQ_WAVES_se3`)
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPlanRefuses(t *testing.T) {
	hit := must(mi300x.Counter("TCC_HIT"))
	forged, lopsided := hit, mi300x
	forged.ID, lopsided.SEs = 1023, 8
	good := []counters.Event{{Counter: hit}}
	for want, c := range map[string]struct {
		product counters.Product
		events  []counters.Event
		options aqlprofile.Options
	}{
		"no counters":      {mi300x, nil, aqlprofile.Options{}},
		"no instance 40":   {mi300x, []counters.Event{{Counter: hit, Instance: 40}}, aqlprofile.Options{}},
		"no instance -1":   {mi300x, []counters.Event{{Counter: hit, Instance: -1}}, aqlprofile.Options{}},
		"not event 1023":   {mi300x, []counters.Event{{Counter: forged}}, aqlprofile.Options{}},
		"event 21":         {must(counters.Lookup("gfx950")), good, aqlprofile.Options{}},
		"4 shader engines": {lopsided, good, aqlprofile.Options{}},
		"not supported":    {counters.Product{}, good, aqlprofile.Options{}},
		"65520 cycles":     {mi300x, good, aqlprofile.Options{Interval: 65520}},
		"not 24":           {mi300x, good, aqlprofile.Options{SQBits: 24}},
	} {
		_, err := aqlprofile.Plan(c.product, c.events, c.options)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}

func TestTooManyNamesTheBlock(t *testing.T) {
	_, err := plan("SQ_WAVES TCC_HIT TCC_MISS TCC_REQ TCC_READ TCC_WRITE[2] SQ_CYCLES")
	want := "too many counters for block TCC: it has 4 slots, and 5 were asked for. These groups each fit:\n" +
		"  -e SQ_WAVES,TCC_HIT,TCC_MISS,TCC_REQ,TCC_READ,SQ_CYCLES\n  -e TCC_WRITE[2]"
	if !errors.Is(err, aqlprofile.ErrSlots) || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestSuggestedSplitsFitAndLoseNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		tooMany := must(mi300x.Events("TD_TD_BUSY TD_TC_STALL TD_SPI_STALL"))
		events := slices.Concat(randomEvents(r, mi300x), tooMany, randomEvents(r, mi300x))
		_, err := aqlprofile.Plan(mi300x, events, aqlprofile.Options{})
		total := 0
		for _, group := range strings.Split(err.Error(), "-e ")[1:] {
			if _, err := plan(group); err != nil {
				t.Fatalf("the suggested %s fails: %v", group, err)
			}
			total += len(must(mi300x.Events(group)))
		}
		if total != len(events) {
			t.Fatalf("the split has %d of %d events", total, len(events))
		}
	}
}

func TestOnlyPlanDecidesThePackets(t *testing.T) {
	l := must(plan("SQ_WAVES"))
	before := l.Start()
	l.Interval, l.SQBits, l.Product.SEs = 1, 16, 8
	if !reflect.DeepEqual(l.Start(), before) {
		t.Error("changing a layout's fields changed its stream")
	}
	if homemade := (&aqlprofile.Layout{Product: mi300x, Interval: 32}); len(homemade.Start())+len(homemade.Stop()) > 0 {
		t.Error("a layout that was never planned has a stream")
	}
}

func TestParseInterval(t *testing.T) {
	for text, want := range map[string]int{
		"8192": 8192, " 5000 ": 4992, "16": 32, "65519": 65504,
		"10us": 20992, "10 µs": 20992, "1.5US": 3136, "0.01ms": 20992,
		"15": 0, "0": 0, "-32": 0, "65520": 0, "99999999999999999999": 0,
		"1ms": 0, "1ns": 0, "-1us": 0, "2000000h": 0, "": 0, "8k": 0, "4096.5": 0,
	} {
		if got, err := aqlprofile.ParseInterval(text, mi300x); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}
