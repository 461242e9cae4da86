package watch

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
)

// input is a device or a pipe, with what each has to tell the view.
type input interface {
	Source
	// shortName goes into the name of a trigger's file.
	shortName() string
	start(context.Context, *view) error
	sawRoCE()
	passOnNotices(*view)
	finish(*view)
}

func (j Job) open(ctx context.Context) (input, error) {
	if j.Device == Pipe {
		return openPipe(ctx)
	}
	source, err := live.Open(j.Device, j.Live)
	if err != nil {
		return nil, err
	}
	return &device{Source: source, lookout: recorder.NewLookout(j.Live.Sysfs, source.Device(), nil)}, nil
}

type device struct {
	*live.Source
	lookout     *recorder.Lookout
	stopLooking context.CancelFunc
	looking     sync.WaitGroup
}

func (d *device) shortName() string { return d.Device().Name }
func (d *device) sawRoCE()          { d.lookout.SawRoCE() }

func (d *device) start(ctx context.Context, v *view) error {
	d.lookout.Start()
	if err := d.Start(); err != nil {
		return err
	}
	v.open(recorder.Describe(d.Device()))
	ctx, d.stopLooking = context.WithCancel(ctx)
	d.looking.Go(func() { d.lookout.Run(ctx, v.notice) })
	d.passOnNotices(v)
	return nil
}

func (d *device) passOnNotices(v *view) {
	for _, notice := range d.Notices() {
		v.notice(notice)
	}
}

func (d *device) finish(v *view) {
	d.stopLooking()
	d.looking.Wait()
	d.passOnNotices(v)
	d.lookout.Finish(v.notice)
}

// pipe is a capture on standard input, such as tcpdump's over ssh.
type pipe struct {
	capture.Source
	interrupted context.Context
	cancel      context.CancelFunc
	begun       bool
}

func openPipe(ctx context.Context) (_ input, err error) {
	p := &pipe{interrupted: ctx}
	ctx, p.cancel = context.WithCancel(ctx)
	if p.Source, err = capture.Open(ctx, []string{Pipe}, capture.Options{}); err != nil {
		p.cancel()
		return nil, err
	}
	return p, nil
}

func (p *pipe) Next() (*capture.Record, error) {
	record, err := p.Source.Next()
	switch {
	case errors.Is(err, context.Canceled):
		return nil, io.EOF
	case err == nil && !p.begun:
		p.begun = true
		return record, decode.CheckLinks(p.Inputs())
	}
	return record, err
}

// Inputs takes a frame that the stop cut short for no damage: Ctrl-C ends the program at the far end too.
func (p *pipe) Inputs() []capture.Input {
	inputs := slices.Clone(p.Source.Inputs())
	if p.interrupted.Err() != nil {
		inputs[0].Damage = nil
	}
	return inputs
}

func (p *pipe) Stop()               { p.cancel() }
func (p *pipe) shortName() string   { return "pipe" }
func (p *pipe) sawRoCE()            {}
func (p *pipe) passOnNotices(*view) {}
func (p *pipe) finish(*view)        {}

func (p *pipe) start(_ context.Context, v *view) error {
	v.open("standard input")
	return nil
}
