package openai

import "github.com/openai/openai-go/v3/packages/param"

// optional returns a parameter that is omitted if v is nil.
func optional[T comparable](v *T) param.Opt[T] {
	if v == nil {
		return param.Opt[T]{}
	}
	return param.NewOpt(*v)
}

// optionalText returns a parameter that is omitted if it is empty.
func optionalText(text string) param.Opt[string] {
	if text == "" {
		return param.Opt[string]{}
	}
	return param.NewOpt(text)
}
