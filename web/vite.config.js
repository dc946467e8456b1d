export default {
  base: "./", // so that the built files work from any folder
  cacheDir: "../build/vite",
  build: { outDir: "../build/web", emptyOutDir: true, target: "es2022" },
  worker: { format: "es" },
  server: { fs: { allow: [".", "../js/dist"] } },
};
