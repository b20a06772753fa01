package scheduler

// rank orders the members of a heap, field by field.
type rank struct {
	first, second, third int64
	class                int32 // compared before all others
	member               int32
}

func (a *rank) before(b *rank) bool {
	switch {
	case a.class != b.class:
		return a.class < b.class
	case a.first != b.first:
		return a.first < b.first
	case a.second != b.second:
		return a.second < b.second
	case a.third != b.third:
		return a.third < b.third
	}
	return a.member < b.member
}

// places holds each member's index in its heap, plus one; 0 is in none. Heaps
// that never have a member in common can share one.
type places []int32

// heap is a four-way min-heap of numbered members. Ranks and places lie in flat
// arrays, because with a million views a pointer followed is a cache miss.
type heap struct {
	ranks  []rank
	places *places
}

const fanOut = 4

func (h *heap) top() (rank, bool) {
	if len(h.ranks) == 0 {
		return rank{}, false
	}
	return h.ranks[0], true
}

func (h *heap) find(member int32) (rank, bool) {
	if p := *h.places; int(member) < len(p) && p[member] != 0 {
		return h.ranks[p[member]-1], true
	}
	return rank{}, false
}

// set adds a member or changes its rank.
func (h *heap) set(r rank) {
	for int(r.member) >= len(*h.places) {
		*h.places = append(*h.places, 0)
	}
	i := int((*h.places)[r.member]) - 1
	if i < 0 {
		i = len(h.ranks)
		h.ranks = append(h.ranks, r)
	}
	h.sift(i, r)
}

func (h *heap) remove(member int32) {
	p := *h.places
	if int(member) >= len(p) || p[member] == 0 {
		return
	}
	i, end := int(p[member])-1, len(h.ranks)-1
	p[member] = 0
	last := h.ranks[end]
	h.ranks = h.ranks[:end]
	if i < end {
		h.sift(i, last)
	}
}

// sift puts r where it belongs, starting from the hole at i.
func (h *heap) sift(i int, r rank) {
	ranks, p := h.ranks, *h.places
	move := func(from int) {
		ranks[i] = ranks[from]
		p[ranks[i].member] = int32(i + 1)
		i = from
	}
	for i > 0 && r.before(&ranks[(i-1)/fanOut]) {
		move((i - 1) / fanOut)
	}
	for first := i*fanOut + 1; first < len(ranks); first = i*fanOut + 1 {
		least := first
		for j := first + 1; j < min(first+fanOut, len(ranks)); j++ {
			if ranks[j].before(&ranks[least]) {
				least = j
			}
		}
		if !ranks[least].before(&r) {
			break
		}
		move(least)
	}
	ranks[i] = r
	p[r.member] = int32(i + 1)
}

// roster gives its items the small numbers that heaps know them by.
type roster[T any] struct {
	items []*T
	free  []int32
}

func (r *roster[T]) add(item *T) int32 {
	if end := len(r.free) - 1; end >= 0 {
		number := r.free[end]
		r.free, r.items[number] = r.free[:end], item
		return number
	}
	r.items = append(r.items, item)
	return int32(len(r.items) - 1)
}

func (r *roster[T]) remove(number int32) {
	r.items[number] = nil
	r.free = append(r.free, number)
}
