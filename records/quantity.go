package records

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
)

// Quantity is an amount of a named resource.
type Quantity struct {
	Value int64
	// Unit is empty for a plain count, or one of p, n, u, m, k, M, G, T, P
	// (powers of 1,000) and Ki, Mi, Gi, Ti, Pi (powers of 1,024).
	Unit string
}

func (q Quantity) String() string { return strconv.FormatInt(q.Value, 10) + q.Unit }

// In converts q to unit, rounding towards zero as Hadoop does. It reports
// whether the result is exact: not rounded, in range, and between known units.
func (q Quantity) In(unit string) (value int64, exact bool) {
	if !knownUnit(q.Unit) || !knownUnit(unit) {
		return 0, false
	}
	whole, rest := new(big.Int).QuoRem(q.picos(), unitSize(unit), new(big.Int))
	return saturate(whole), whole.IsInt64() && rest.Sign() == 0
}

// Compare orders quantities by amount, whatever their units.
func (q Quantity) Compare(other Quantity) int {
	if q.Unit == other.Unit || q.Value == 0 || other.Value == 0 {
		return cmp.Compare(q.Value, other.Value)
	}
	return q.picos().Cmp(other.picos())
}

// plus returns q + times*other, in the first of their units that holds it exactly.
func (q Quantity) plus(other Quantity, times int64) Quantity {
	if q.Value == 0 {
		q.Unit = other.Unit
	}
	if q.Unit == other.Unit || other.Value == 0 {
		return Quantity{mulAdd(q.Value, other.Value, times), q.Unit}
	}
	sum := other.picos()
	sum.Mul(sum, big.NewInt(times)).Add(sum, q.picos())
	for _, unit := range []string{q.Unit, other.Unit, ""} {
		if whole, rest := new(big.Int).QuoRem(sum, unitSize(unit), new(big.Int)); rest.Sign() == 0 {
			return Quantity{saturate(whole), unit}
		}
	}
	return Quantity{saturate(sum), "p"}
}

func (q Quantity) picos() *big.Int {
	size := unitSize(q.Unit)
	return size.Mul(size, big.NewInt(q.Value))
}

// unitSize gives a unit in multiples of the smallest one. An unknown unit counts as none.
func unitSize(unit string) *big.Int {
	const one = 1e12
	if small, ok := fractionalUnits[unit]; ok {
		return big.NewInt(small)
	}
	return new(big.Int).Mul(big.NewInt(one), big.NewInt(max(wholeUnits[unit], 1)))
}

func knownUnit(unit string) bool { return wholeUnits[unit] > 0 || fractionalUnits[unit] > 0 }

var (
	fractionalUnits = map[string]int64{"p": 1, "n": 1e3, "u": 1e6, "m": 1e9}
	wholeUnits      = map[string]int64{
		"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15,
		"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50,
	}
)

// mulAdd returns a + b*times, stopping at the ends of int64.
func mulAdd(a, b, times int64) int64 {
	if small := func(n int64) bool { return int64(int32(n)) == n }; small(a) && small(b) && small(times) {
		return a + b*times
	}
	sum := big.NewInt(b)
	return saturate(sum.Mul(sum, big.NewInt(times)).Add(sum, big.NewInt(a)))
}

func saturate(n *big.Int) int64 {
	switch {
	case n.IsInt64():
		return n.Int64()
	case n.Sign() > 0:
		return math.MaxInt64
	}
	return math.MinInt64
}
