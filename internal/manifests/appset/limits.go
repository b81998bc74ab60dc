package appset

import (
	"errors"
	"math"
	"text/template"
)

// maxCount bounds the numbers and the repeated bytes that one template asks for, in all its calls together.
const maxCount = 1 << 20

var errTooMany = errors.New("a template counts or repeats more than a million times")

// counting returns the functions whose result grows with a number, which fail once a template has passed maxCount.
// That refuses the usual runaway at once, and at its place. The limits of the process stop every other.
func (t *templates) counting() template.FuncMap {
	repeat, _ := functions()["repeat"].(func(int, string) string)
	until, _ := functions()["until"].(func(int) []int)
	untilStep, _ := functions()["untilStep"].(func(int, int, int) []int)
	return template.FuncMap{
		"repeat": func(count int, text string) string {
			t.count(float64(count) * float64(len(text)))
			return repeat(count, text)
		},
		"until": func(count int) []int {
			t.count(float64(count))
			return until(count)
		},
		"untilStep": func(start, stop, step int) []int {
			t.count((float64(stop) - float64(start)) / max(math.Abs(float64(step)), 1))
			return untilStep(start, stop, step)
		},
	}
}

// count takes a float, which cannot overflow. text/template turns the panic of a function into its error.
func (t *templates) count(n float64) {
	if t.counted += math.Abs(n); t.counted > maxCount {
		panic(errTooMany)
	}
}
