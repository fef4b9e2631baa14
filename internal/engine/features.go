package engine

import (
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/artifact"
	"github.com/kedid/kedid/internal/engine/agent/codemode"
	"github.com/kedid/kedid/internal/engine/agent/skill"
	"github.com/kedid/kedid/internal/engine/agent/subagent"
	"github.com/kedid/kedid/internal/engine/builtin"
	"github.com/kedid/kedid/internal/engine/workspace"
)

// provide gives r the providers of the runtime's own tools. Artifacts come last, since they are
// offered only beside other tools.
func (r *run) provide(skills *skill.Provider) {
	artifacts := artifact.New(r.Runtime, r.config.Scripts)
	r.Subagents, r.Keeper = subagent.New(r.Runtime, r.Backend, r.config.Scripts), artifacts
	r.Providers = []agent.Provider{r.Subagents, skills, codemode.Provider{Scripts: r.config.Scripts}, artifacts}
}

// skills are the user's own if the program is, and otherwise those that were sent with it.
func (r *run) skills() *skill.Provider {
	if r.config.Dir == "" {
		return r.sentSkills()
	}
	user := r.config.User
	return &skill.Provider{
		Dir: r.config.Dir, Home: user.Home, KediHome: user.KediHome,
		Folder: func(path string) (*workspace.Workspace, error) {
			return workspace.Own(workspace.User{WorkDir: path}, r.Meter)
		},
	}
}

func (r *run) sentSkills() *skill.Provider { return &skill.Provider{Dir: ".", Folder: r.sentFolder} }

// sentFolder is one folder of the program as it was sent, whatever the run has written since.
func (r *run) sentFolder(path string) (*workspace.Workspace, error) {
	files := map[string][]byte{}
	for name, data := range r.sources.files {
		if name, ok := strings.CutPrefix(name, path+"/"); ok {
			files[name] = data
		}
	}
	return workspace.Scratch(files, "", r.Meter, r.Tasks.Now)
}

// modules returns the built-in modules of a run. They open nothing until it is used.
func (r *run) modules() *builtin.Run {
	own := r.config.Dir != ""
	return &builtin.Run{Interpreter: r.Interpreter, Downloads: own, Open: func() (*workspace.Workspace, error) {
		if own {
			return workspace.Own(r.config.User, r.Meter)
		}
		// Python has the program's files in a folder of its own, and makes paths from __file__.
		return workspace.Scratch(r.sources.files, r.Folder, r.Meter, r.Tasks.Now)
	}}
}
