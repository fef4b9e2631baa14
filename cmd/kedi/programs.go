package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/cmd/kedi/internal/gather"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

type programsCommands struct {
	Push   pushProgramCommand   `cmd:"" help:"Store a program as the next revision of its name."`
	List   listProgramsCommand  `cmd:"" help:"List the stored programs."`
	Get    getProgramCommand    `cmd:"" help:"Show a stored program, and its entry's source."`
	Delete deleteProgramCommand `cmd:"" help:"Delete a stored program with all its revisions."`
}

type programView struct {
	Name       string            `json:"name"`
	Revision   int32             `json:"revision"`
	CreateTime time.Time         `json:"create_time"`
	Entry      string            `json:"entry,omitempty"`
	Queries    []string          `json:"queries,omitempty"`
	Files      map[string]string `json:"files,omitempty"`
}

func viewProgram(p *kediv1.StoredProgram) programView {
	v := programView{Name: p.Name, Revision: p.Revision, CreateTime: timeOf(p.CreateTime), Entry: p.Program.GetEntry(), Files: map[string]string{}}
	for _, query := range p.Program.GetQueries() {
		v.Queries = append(v.Queries, query.Name)
	}
	for path, file := range p.Program.GetFiles() {
		v.Files[path] = file.GetText() + string(file.GetData())
	}
	return v
}

func (v programView) row() []string {
	return []string{v.Name, fmt.Sprint(v.Revision), ago(v.CreateTime)}
}

func (v programView) String() string { return fmt.Sprintf("%s@%d", v.Name, v.Revision) }

type pushProgramCommand struct {
	serverFlags
	File    string   `arg:"" help:"The program's entry."`
	Name    string   `help:"The name to store it under. By default the entry's, without its extension."`
	Include []string `sep:"none" placeholder:"GLOB" help:"More files, relative to the entry's folder. May be repeated."`
}

func (c *pushProgramCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error {
		if err := s.read(c.File, gather.Options{Data: true, Include: c.Include}); err != nil {
			return err
		}
		name := cmp.Or(c.Name, strings.TrimSuffix(s.files.Entry, filepath.Ext(s.files.Entry)))
		stored, err := s.client.CreateProgram(ctx, name, s.program)
		if err != nil {
			return err
		}
		v := viewProgram(stored)
		return s.tell(v, v.String())
	})
}

type listProgramsCommand struct{ serverFlags }

func (c *listProgramsCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error {
		return list(s.output, s.client.ListPrograms(ctx), 0, viewProgram, "NAME", "REVISION", "PUSHED")
	})
}

type getProgramCommand struct {
	serverFlags
	Name string `arg:"" help:"The program's name, with @REVISION for one before the latest."`
}

func (c *getProgramCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error {
		stored, err := s.client.GetProgram(ctx, c.Name)
		if err != nil {
			return err
		}
		v := viewProgram(stored)
		if c.JSON {
			return s.printJSON(v)
		}
		s.printFacts([][]string{
			{"program:", v.String()}, {"pushed:", ago(v.CreateTime)}, {"entry:", v.Entry},
			{"files:", strings.Join(slices.Sorted(maps.Keys(v.Files)), ", ")}, {"queries:", strings.Join(v.Queries, ", ")},
		})
		if v.Entry != "" {
			screen.Print("\n" + strings.TrimRight(v.Files[v.Entry], "\r\n"))
		}
		return nil
	})
}

type deleteProgramCommand struct {
	serverFlags
	Name string `arg:"" help:"The program's name."`
}

func (c *deleteProgramCommand) Run(ctx context.Context, screen *terminal.Screen) error {
	return c.open(screen, func(s *session) error { return s.deleted(c.Name, s.client.DeleteProgram(ctx, c.Name)) })
}
