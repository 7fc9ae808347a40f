import { existsSync } from 'node:fs';
import { findOrInstall } from '../../dist/src/cli/embedded/programs.js';

const MAC_CHROME = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome';
const CHROMIUM = {
  title: 'Chromium for its browser tests (CHROMIUM_PATH can name one)',
  commands: ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'],
  accepts: (major) => major >= 120,
  apt: 'chromium',
  brew: '--cask google-chrome',
};

async function findChromium() {
  const named = () => process.env.CHROMIUM_PATH || [MAC_CHROME].find(existsSync);
  try {
    return { path: named() ?? (await findOrInstall(CHROMIUM)).path };
  } catch (error) {
    // Homebrew installs it off PATH.
    return { path: named(), problem: error.message };
  }
}

/** Once for the whole run, as two installs cannot run together. Without Chromium, only its tests fail. */
export default async function setup(project) {
  project.provide('chromium', await findChromium());
}
