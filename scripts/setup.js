// Makes a checkout runnable. It runs before anything is installed, so it imports only Node's own modules.
import { execFileSync } from 'node:child_process';
import { whenChanged } from './stamp.js';

await whenChanged(['package-lock.json'], 'node_modules/.installed', () => {
  console.error('Installing dependencies…');
  // No dependency needs its install script, and Prisma's downloads an engine that is never used.
  execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--loglevel=error'], {
    stdio: ['ignore', 2, 2],
  });
});
await import('./build.js');
