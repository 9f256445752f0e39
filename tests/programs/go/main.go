// Calls whose counts are known. It imports nothing, so that it compiles quickly.
package main

const rounds = 40000

type Shape interface{ Area() int }

type Square struct{ side int }
type Circle struct{ radius int }
type Strip struct{ length int }

func (s *Square) Area() int { return s.side * s.side }
func (c *Circle) Area() int { return 3 * c.radius * c.radius }

// An interface reaches this method through a wrapper that the compiler writes.
func (s Strip) Area() int { return s.length*s.length + 1 }

// Too large to be inlined without a profile.
func scramble(x int) int {
	for i := 0; i < 3; i++ {
		x = (x*31 + x>>3) ^ (x*17 + x>>5) ^ (x*13 + x>>7) ^ (x*11 + x>>9)
		x = (x*37 + x>>4) ^ (x*19 + x>>6) ^ (x*23 + x>>8) ^ (x*29 + x>>2)
		x = (x*41 + x>>3) ^ (x*43 + x>>5) ^ (x*47 + x>>7) ^ (x*53 + x>>9)
	}
	return x
}

func fold[T int | uint](x T) T {
	for i := 0; i < 3; i++ {
		x = (x*31 + x>>3) ^ (x*17 + x>>5) ^ (x*13 + x>>7) ^ (x*11 + x>>9)
		x = (x*37 + x>>4) ^ (x*19 + x>>6) ^ (x*23 + x>>8) ^ (x*29 + x>>2)
		x = (x*41 + x>>3) ^ (x*43 + x>>5) ^ (x*47 + x>>7) ^ (x*53 + x>>9)
	}
	return x
}

func inlined(x int) int {
	return scramble(x) // from-inlined
}

//go:noinline
func measure(usual, flat Shape, step func(int) int, i int) int {
	sum := usual.Area() // pointer-method
	sum += flat.Area()  // value-method
	sum += step(i)      // closure
	sum += scramble(i)  // hot
	sum += inlined(i)   // to-inlined
	sum += fold(i)      // generic
	if i == 7 {
		sum += scramble(sum) // cold
	}
	return sum
}

// In C, ".cold" would begin the suffix of a part of a function.
func coldTwice(x int) int { return 2 * x }

var shapes = []Shape{&Square{2}, &Square{3}, &Square{4}, &Circle{5}, Strip{6}}

func main() {
	sum := 0
	steps := []func(int) int{coldTwice, coldTwice, coldTwice, func(x int) int { return x + sum&1 }}
	for i := 0; i < rounds; i++ {
		sum += measure(shapes[i%4], shapes[4], steps[i%4], i)
	}
	println(sum)
}
