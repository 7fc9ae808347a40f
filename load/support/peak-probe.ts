// Loaded into a command with `node --import`. Its last line on stderr is the most memory that it ever held.
process.on('exit', () => console.error(`${Math.round(process.resourceUsage().maxRSS / 1000)} MB at most`));
