// The libraries for text, each loaded when it is first needed.
//
// Unless it is configured, Vite cannot build a worker that imports a module late. So in its builds, where `isViteBuild`
// is a constant, each library is copied as a file instead, and imported by its address. Both are single files.
import type * as Jinja from "@huggingface/jinja";
import type * as Tokenizers from "@huggingface/tokenizers";

export type TokenizerLibrary = typeof Tokenizers;

type ViteMeta = ImportMeta & { env?: { PROD?: boolean; SSR?: boolean } };

const isViteBuild = (import.meta as ViteMeta).env?.PROD && !(import.meta as ViteMeta).env?.SSR;

function importFile<Library>({ href }: URL): Promise<Library> {
  return import(/* @vite-ignore */ /* webpackIgnore: true */ href) as Promise<Library>;
}

export function loadTokenizers(): Promise<TokenizerLibrary> {
  if (isViteBuild) return importFile(new URL("@huggingface/tokenizers", import.meta.url));
  return import("@huggingface/tokenizers");
}

export function loadJinja(): Promise<typeof Jinja> {
  if (isViteBuild) return importFile(new URL("@huggingface/jinja", import.meta.url));
  return import("@huggingface/jinja");
}
