// The bundler gathers each imported style sheet into one.
declare module "*.css";
