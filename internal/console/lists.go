package console

import (
	"net/http"
	"strings"
	"unicode/utf8"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A list is one page of rows.
type list[Row any] struct {
	Rows  []Row
	Pager pager
}

func (c *console) listPrograms(r *http.Request) (page, error) {
	found, err := c.programs.ListPrograms(r.Context(), &kediv1.ListProgramsRequest{PageSize: pageSize, PageToken: r.FormValue("page")})
	rows := list[*kediv1.StoredProgram]{found.GetPrograms(), pagerOf(r, found.GetNextPageToken())}
	return page{Template: "programs", Title: "Programs", Section: "/programs", Data: rows}, err
}

func (c *console) program(r *http.Request) (page, error) {
	program, err := c.programs.GetProgram(r.Context(), &kediv1.GetProgramRequest{Name: "programs/" + r.PathValue("program")})
	return page{Template: "program", Title: lastPart(program.GetName()), Section: "/programs", Data: program}, err
}

func (c *console) listToolsets(r *http.Request) (page, error) {
	found, err := c.tools.ListToolsets(r.Context(), &kediv1.ListToolsetsRequest{PageSize: pageSize, PageToken: r.FormValue("page")})
	rows := list[*kediv1.Toolset]{found.GetToolsets(), pagerOf(r, found.GetNextPageToken())}
	return page{Template: "toolsets", Title: "Tool hosts", Section: "/toolsets", Data: rows}, err
}

// source returns nothing for a file that is not text.
func source(file *kediv1.File) string {
	if text := file.GetText() + string(file.GetData()); utf8.ValidString(text) {
		return strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	}
	return ""
}
