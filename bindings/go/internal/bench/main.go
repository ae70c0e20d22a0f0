// Bench compares a one-shot run (create, exec of /bin/true, close) through the binding with the
// same run in C. The two take turns in shuffled order, so that noise falls on both alike.
//
//	go run ./internal/bench [-n ROUNDS] C_PEER
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand"
	"os"
	"os/exec"
	"slices"
	"time"

	"agentbox.invalid/agentbox"
)

const warmUp = 20

type contender struct {
	name    string
	run     func() (time.Duration, error)
	samples []time.Duration
}

func (c *contender) percentile(p int) time.Duration {
	slices.Sort(c.samples)
	return c.samples[(len(c.samples)-1)*p/100]
}

func runInGo() (time.Duration, error) {
	began := time.Now()
	result, err := agentbox.Run(context.Background(), nil, "/bin/true")
	if err == nil && !result.OK {
		err = errors.New(result.Message)
	}
	return time.Since(began), err
}

// A peer does one run for each line that it reads, and answers with the nanoseconds taken.
type peer struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Reader
}

func startPeer(path string) (*peer, error) {
	cmd := exec.Command(path)
	cmd.Stderr = os.Stderr
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &peer{cmd, orders, bufio.NewReader(answers)}, cmd.Start()
}

func (p *peer) run() (taken time.Duration, err error) {
	if _, err = fmt.Fprintln(p.orders); err == nil {
		_, err = fmt.Fscanln(p.answers, &taken)
	}
	return taken, err
}

func measure(rounds int, contenders ...*contender) error {
	for round := -warmUp; round < rounds; round++ {
		for _, i := range rand.Perm(len(contenders)) {
			c := contenders[i]
			taken, err := c.run()
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if round >= 0 {
				c.samples = append(c.samples, taken)
			}
		}
	}
	return nil
}

func main() {
	log.SetFlags(0)
	rounds := flag.Int("n", 500, "runs of each")
	flag.Parse()
	if flag.NArg() != 1 || *rounds < 1 {
		log.Fatal("usage: bench [-n ROUNDS] C_PEER")
	}
	p, err := startPeer(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	inC, inGo := &contender{name: "C", run: p.run}, &contender{name: "Go", run: runInGo}
	if err := errors.Join(measure(*rounds, inC, inGo), p.orders.Close(), p.cmd.Wait()); err != nil {
		log.Fatal(err)
	}

	fmt.Printf("one-shot run, %d of each\n", *rounds)
	for _, c := range []*contender{inC, inGo} {
		fmt.Printf("%-3s median %6.2f ms   p99 %6.2f ms\n", c.name,
			c.percentile(50).Seconds()*1e3, c.percentile(99).Seconds()*1e3)
	}
	fmt.Printf("Go / C, medians: %.3f (target: under 1.15)\n", float64(inGo.percentile(50))/float64(inC.percentile(50)))
}
