/**
 * Convolutions that have a better way than a matrix product. Start with {@link DepthwiseKernel}, or
 * with {@link WinogradKernel} and its {@link WinogradPlan}. {@link StackedLayout} is the quantized
 * form of the first. {@link FirstLayerKernel} takes quantized images of few channels.
 */
package dev.fleetc.compiler.codegen.conv;
