package engine

import (
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/skill"
	"github.com/kedid/kedid/internal/engine/workspace"
)

// skills returns the provider of the tools that read skills.
func (r *run) skills() []agent.Provider {
	if r.config.Dir == "" {
		return []agent.Provider{&skill.Provider{Dir: ".", Folder: r.sentFolder}}
	}
	user := r.config.User
	return []agent.Provider{&skill.Provider{
		Dir: r.config.Dir, Home: user.Home, KediHome: user.KediHome,
		Folder: func(path string) (*workspace.Workspace, error) {
			return workspace.Own(workspace.User{WorkDir: path}, r.Meter)
		},
	}}
}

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
