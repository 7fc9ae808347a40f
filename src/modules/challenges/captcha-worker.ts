import { createRequire } from 'node:module';
import { parentPort } from 'node:worker_threads';
import { createCanvas, GlobalFonts } from '@napi-rs/canvas';
import { greyPng } from './grey-png.js';

const WIDTH = 180;
const HEIGHT = 60;

// The font is bundled, because a server may have none.
GlobalFonts.registerFromPath(
  createRequire(import.meta.url).resolve('@fontsource/roboto-slab/files/roboto-slab-latin-700-normal.woff2'),
  'Captcha',
);

const canvas = createCanvas(WIDTH, HEIGHT);
const ctx = canvas.getContext('2d');
const between = (low: number, high: number): number => low + Math.random() * (high - low);

/** Draws a bitmap, because a script could read the answer directly from a vector image. */
function draw(text: string): string {
  ctx.reset();
  ctx.fillStyle = '#fff';
  ctx.fillRect(0, 0, WIDTH, HEIGHT);
  ctx.fillStyle = ctx.strokeStyle = '#222';
  ctx.font = '36px Captcha';
  ctx.textAlign = 'center';
  const step = (WIDTH - 30) / text.length;
  [...text].forEach((character, index) => {
    ctx.setTransform(
      between(0.9, 1.1),
      between(-0.25, 0.25),
      between(-0.25, 0.25),
      between(0.9, 1.2),
      15 + step * (index + 0.5),
      between(38, 48),
    );
    ctx.fillText(character, 0, 0);
  });
  ctx.resetTransform();
  ctx.lineWidth = 1.6;
  for (let curve = 0; curve < 2; curve++) {
    ctx.beginPath();
    ctx.moveTo(0, between(10, 50));
    ctx.bezierCurveTo(WIDTH / 3, between(-10, 70), (2 * WIDTH) / 3, between(-10, 70), WIDTH, between(10, 50));
    ctx.stroke();
  }
  return `data:image/png;base64,${greyPng(canvas.data(), WIDTH, HEIGHT).toString('base64')}`;
}

parentPort?.on('message', (texts: string[]) => parentPort?.postMessage(texts.map(draw)));
