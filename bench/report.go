package main

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// quantile returns the value that the fraction q of seconds do not exceed, in milliseconds.
func quantile(seconds []float64, q float64) float64 {
	return 1000 * slices.Sorted(slices.Values(seconds))[int(math.Round(q*float64(len(seconds)-1)))]
}

// report writes the figures as Markdown, and the ratios of those that were measured.
func report(w io.Writer, contenders []*contender) {
	cpu, median := map[string]float64{}, map[string]float64{}
	fastest := ""
	fmt.Fprintln(w, "| Contender | CPU, ms a run | Range of rounds | Median, ms | p99, ms |\n| --- | --: | --: | --: | --: |")
	for _, c := range contenders {
		cpu[c.name], median[c.name] = quantile(c.cpu, 0.5), quantile(c.latencies, 0.5)
		fmt.Fprintf(w, "| %s | %.2f | %.2f–%.2f | %.2f | %.2f |\n",
			c.name, cpu[c.name], quantile(c.cpu, 0), quantile(c.cpu, 1), median[c.name], quantile(c.latencies, 0.99))
		if slices.Contains([]string{vercel, pydanticAI, langGraph}, c.name) && (fastest == "" || cpu[c.name] < cpu[fastest]) {
			fastest = c.name
		}
	}

	fmt.Fprintln(w, "\n| Measure | Of | Against | Ratio | Target |\n| --- | --- | --- | --: | --: |")
	figures := map[string]map[string]float64{"CPU": cpu, "Median": median}
	for _, t := range []struct {
		measure, of, against string
		most                 float64
	}{
		{"CPU", ephemeral, fastest, 1.0 / 4},
		{"CPU", durable, fastest, 1.0 / 2},
		{"CPU", durable, checkpointed, 1.0 / 15},
		{"Median", ephemeral, fastest, 1.0 / 2},
		{"CPU", ephemeralApproval, ephemeral, 1.4},
		{"CPU", durableApproval, durable, 1.4},
		{"CPU", ephemeralPython, pydanticAI, 1},
		{"CPU", durablePython, pydanticAI, 1},
	} {
		if of, against := figures[t.measure][t.of], figures[t.measure][t.against]; of > 0 && against > 0 {
			verdict := "met"
			if of/against > t.most {
				verdict = "missed"
			}
			fmt.Fprintf(w, "| %s | %s | %s | %.3f | %.3g, %s |\n", t.measure, t.of, t.against, of/against, t.most, verdict)
		}
	}
}

// chart draws each contender's processor time as a bar.
func chart(contenders []*contender) []byte {
	const width, labels, longest, top, row = 720, 180, 480, 44, 24
	var most float64
	for _, c := range contenders {
		most = max(most, quantile(c.cpu, 0.5))
	}
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="26" font-weight="bold">Milliseconds of CPU for one run, at %d concurrent</text>
`, width, top+row*len(contenders)+12, labels, concurrency)
	for i, c := range contenders {
		ms, y, colour := quantile(c.cpu, 0.5), top+row*i, "#9aa3ad"
		if strings.HasPrefix(c.name, "kedid") {
			colour = "#1f6feb"
		}
		length := longest * ms / most
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/><text x="%.1f" y="%[2]d">%.2[9]f</text>`+"\n",
			labels-8, y+13, c.name, labels, y, length, colour, labels+length+6, ms)
	}
	return append(svg.Bytes(), "</svg>\n"...)
}
