import { tuneV8 } from '../../../src/cli/tune-v8.js';

tuneV8();
