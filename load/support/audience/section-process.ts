import { Section } from './section.js';

const section = new Section(JSON.parse(process.env.PLAN as string));
process.on('message', async (method: keyof Section) => process.send?.({ result: await section[method]() }));
