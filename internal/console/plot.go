package console

import (
	"slices"
	"time"

	"sallyport/internal/audit"
)

// plotted are the outcomes in a bar, from the bottom up.
var plotted = []audit.Outcome{audit.Allowed, audit.Pending, audit.Denied, audit.Failed, audit.Unknown}

// plot is a chart of stacked bars. Its measures are percentages, so that the
// bars stretch with the page and the text does not.
type plot struct {
	Bars   []bar
	Totals []segment
	Total  int64
	Top    int64 // the value at the top of the scale
	Half   int64
	Labels []string // evenly spaced along the bars
}

type bar struct {
	Label    string
	X, Width float64
	Segments []segment // one for each of plotted
}

type segment struct {
	Outcome   audit.Outcome
	N         int64
	Y, Height float64
}

func plotOf(counts []audit.Count, span audit.Span, since time.Time, bars int) plot {
	const gap, labels = 0.25, 6
	layout := "15:04"
	if span == audit.Day {
		layout = "2 Jan"
	}
	empty := make([]segment, len(plotted))
	for i, outcome := range plotted {
		empty[i].Outcome = outcome
	}
	p, slot := plot{Totals: slices.Clone(empty)}, 100/float64(bars)
	for i := range bars {
		label := since.Add(time.Duration(i) * time.Duration(span)).Format(layout)
		p.Bars = append(p.Bars, bar{label, slot * (float64(i) + gap/2), slot * (1 - gap), slices.Clone(empty)})
		if i%(bars/labels) == 0 {
			p.Labels = append(p.Labels, label)
		}
	}
	heights := make([]int64, bars)
	for _, c := range counts {
		i, layer := int(c.Start.Sub(since)/time.Duration(span)), slices.Index(plotted, c.Outcome)
		if i < bars && layer >= 0 {
			p.Bars[i].Segments[layer].N += c.N
			p.Totals[layer].N += c.N
			p.Total += c.N
			heights[i] += c.N
		}
	}
	p.Top = roundScale(slices.Max(heights))
	p.Half = p.Top / 2
	for _, b := range p.Bars {
		y := 100.0
		for i := range b.Segments {
			s := &b.Segments[i]
			s.Height = 100 * float64(s.N) / float64(p.Top)
			y -= s.Height
			s.Y = y
		}
	}
	return p
}

// roundScale returns the least round number that holds n, and has a whole half.
func roundScale(n int64) int64 {
	for unit := int64(1); ; unit *= 10 {
		for _, step := range []int64{2, 4, 6, 8, 10} {
			if step*unit >= n {
				return step * unit
			}
		}
	}
}
