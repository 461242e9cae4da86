package live

import (
	"math"

	"golang.org/x/net/bpf"
)

// label is a place in a program that is being assembled. Jumps only go forward.
type label struct{ step int }

// step is one instruction; with a target, it is a jump whose distance is still open.
type step struct {
	instruction bpf.Instruction
	target      *label
	far         bool // a conditional jump that needs an unconditional one to get there
}

// assembler adds labels to classic BPF, where the bpf package wants distances.
type assembler struct{ steps []step }

func (a *assembler) emit(instructions ...bpf.Instruction) {
	for _, in := range instructions {
		a.steps = append(a.steps, step{instruction: in})
	}
}

func (a *assembler) place(l *label) { l.step = len(a.steps) }

func (a *assembler) jump(to *label) {
	a.steps = append(a.steps, step{instruction: bpf.Jump{}, target: to})
}

// jumpIf tests register A against a value.
func (a *assembler) jumpIf(test bpf.JumpTest, value uint32, to *label) {
	a.steps = append(a.steps, step{instruction: bpf.JumpIf{Cond: test, Val: value}, target: to})
}

// jumpOn jumps if register A has one of the values.
func (a *assembler) jumpOn(to *label, values ...uint32) {
	for _, v := range values {
		a.jumpIf(bpf.JumpEqual, v, to)
	}
}

// when runs body if the test holds. The program goes on after it, unless body jumps.
func (a *assembler) when(test bpf.JumpTest, value uint32, body func()) {
	opposite := map[bpf.JumpTest]bpf.JumpTest{
		bpf.JumpEqual: bpf.JumpNotEqual, bpf.JumpBitsSet: bpf.JumpBitsNotSet, bpf.JumpLessOrEqual: bpf.JumpGreaterThan,
	}
	after := new(label)
	a.jumpIf(opposite[test], value, after)
	body()
	a.place(after)
}

// addresses returns where each step starts, having marked the jumps that are too far for eight bits.
func (a *assembler) addresses() []int {
	at := make([]int, len(a.steps)+1)
	for settled := false; !settled; {
		for i, s := range a.steps {
			if at[i+1] = at[i] + 1; s.far {
				at[i+1]++
			}
		}
		settled = true
		for i, s := range a.steps {
			_, conditional := s.instruction.(bpf.JumpIf)
			if conditional && s.target != nil && !s.far && at[s.target.step]-at[i+1] > math.MaxUint8 {
				a.steps[i].far, settled = true, false
			}
		}
	}
	return at
}

func (a *assembler) program() []bpf.Instruction {
	at := a.addresses()
	var program []bpf.Instruction
	for i, s := range a.steps {
		if s.target == nil {
			program = append(program, s.instruction)
			continue
		}
		distance := at[s.target.step] - at[i+1]
		switch test, conditional := s.instruction.(bpf.JumpIf); {
		case !conditional:
			program = append(program, bpf.Jump{Skip: uint32(distance)})
		case s.far:
			test.SkipFalse = 1
			program = append(program, test, bpf.Jump{Skip: uint32(distance)})
		default:
			test.SkipTrue = uint8(distance)
			program = append(program, test)
		}
	}
	return program
}
