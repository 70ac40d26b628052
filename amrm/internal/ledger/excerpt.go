package ledger

import "slices"

// FirstAsks is the first n of Asks.
func (l *Ledger) FirstAsks(n int) []*Ask {
	if n <= 0 {
		return nil
	}
	first := least[*Ask]{n: n, compare: compareAges}
	for _, a := range l.waiting {
		if a.left > 0 {
			first.offer(a)
		}
	}
	for sibling := range l.keys.all() {
		for ; sibling != nil; sibling = sibling.sibling {
			for k := sibling; k != nil; k = k.successor {
				for _, a := range k.any.queue {
					if k.serves(a) && a.left > 0 {
						first.offer(a)
					}
				}
			}
		}
	}
	return first.sorted()
}

// FirstHoldings is the first n of Holdings.
func (l *Ledger) FirstHoldings(n int) []*Holding {
	if n <= 0 {
		return nil
	}
	first := least[*Holding]{n: n, compare: func(a, b *Holding) int { return a.ID.Compare(b.ID) }}
	for at, page := range l.containers.pages.m {
		if first.full { // most pages can be passed over unread
			if last := slotOf(first.kept[n-1].ID); at.group > last.group || at.group == last.group && at.number > last.number {
				continue
			}
		}
		for _, h := range page {
			if h != nil && h.state == held {
				first.offer(h)
			}
		}
	}
	return first.sorted()
}

// least keeps the n least of the distinct values that it is offered.
type least[T comparable] struct {
	n       int
	compare func(a, b T) int
	kept    []T
	full    bool // kept starts with n in order, and nothing past the last of those can count
}

func (l *least[T]) offer(v T) {
	if l.full && l.compare(v, l.kept[l.n-1]) >= 0 {
		return
	}
	if l.kept = append(l.kept, v); len(l.kept)/2 >= l.n {
		l.full = len(l.sorted()) == l.n
	}
}

func (l *least[T]) sorted() []T {
	slices.SortFunc(l.kept, l.compare)
	l.kept = slices.Compact(l.kept)
	l.kept = l.kept[:min(l.n, len(l.kept))]
	return l.kept
}
